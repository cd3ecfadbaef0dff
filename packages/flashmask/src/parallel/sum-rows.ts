import type { DType, FloatDType, Tensor } from '@wgops/core';
import { DTYPES, isFloat, isHalf, kernelPair, scalarType, vec4Type } from '@wgops/core/internal';
import {
  defineMap,
  defineShader,
  dispatch,
  FLOAT_FUNCTIONS,
  type KernelCall,
  loadElements,
  Operator,
  reads,
  storeElements,
  wgsl,
  writes,
} from '@wgops/core/kernel';

/** Which rows add up to each row of the output, laid out as `SumRowsSignature` says. */
export type RowTable = Int32Array;

/**
 * The signature of `sumRowsOperator`. With `n` output rows, words `0 … n` of `table` are offsets into the table itself,
 * and the terms of row `i` are the words from `table[i]` up to `table[i + 1]`. A term counts the rows of `held`, and
 * then on through those of `received`.
 */
export type SumRowsSignature = {
  /** `held` and `received` are `[outer, rows, inner]`, as `out` is, each with its own number of rows. */
  inputs: { held: Tensor; received: Tensor; table: Tensor<'i32'> };
  outputs: { out: Tensor };
  attributes: undefined;
};

/** The table for `rows` output rows. `visit` must give the same terms both times that it is called. */
export function rowTable(rows: number, visit: (add: (row: number, term: number) => void) => void): RowTable {
  const next = new Int32Array(rows + 1);
  next[0] = rows + 1;
  visit((row) => next[row + 1]++);
  for (let row = 0; row < rows; row++) next[row + 1] += next[row];
  const table = new Int32Array(next[rows]);
  table.set(next);
  visit((row, term) => {
    table[next[row]++] = term;
  });
  return table;
}

/** The table that copies these rows. */
export function gatherTable(rows: ArrayLike<number>): RowTable {
  return rowTable(rows.length, (add) => {
    for (let at = 0; at < rows.length; at++) add(at, rows[at]);
  });
}

const UNIFORMS = { rows: 'u32', heldRows: 'u32', receivedRows: 'u32', inner: 'u32' } as const;

/** Declares `sumAt(index)`. Needs the type `Value`, and `load_held` and `load_received`, which give one. */
const SUM_AT = `
  fn term(at: u32, outer: u32, column: u32) -> Value {
    let row = table[at];
    if (row < params.heldRows) { return load_held((outer * params.heldRows + row) * params.inner + column); }
    return load_received((outer * params.receivedRows + row - params.heldRows) * params.inner + column);
  }
  fn sumAt(index: u32) -> Value {
    let column = index % params.inner;
    let row = index / params.inner % params.rows;
    let outer = index / params.inner / params.rows;
    let end = table[row + 1u];
    var at = table[row];
    if (at == end) { return Value(); }
    // Starting from the first term, not from zero, makes a lone term a copy: -0 stays -0.
    var sum = term(at, outer, column);
    for (at += 1u; at < end; at++) { sum += term(at, outer, column); }
    return sum;
  }`;

const launch = /* @__PURE__ */ defineMap('sumRows', ({ from, to }: { from: DType; to: DType }) => ({
  inputs: { held: from, received: from, table: 'i32' },
  output: to,
  uniforms: UNIFORMS,
  declarations: [`alias Value = ${scalarType(from)};`, SUM_AT],
  element: 'return sumAt(index);',
}));

const THREADS = 256;

/** The same, four floats at a time. Keys and gradients take this one, which runs at the speed of memory. */
const vec4Shader = /* @__PURE__ */ defineShader('sumRows vec4', ({ from, to }: Record<'from' | 'to', FloatDType>) => ({
  bindings: {
    held: reads(vec4Type(from)),
    received: reads(vec4Type(from)),
    table: reads('u32'),
    out: writes(vec4Type(to)),
  },
  uniforms: { ...UNIFORMS, size: 'u32' },
  threads: THREADS,
  declarations: wgsl`
    ${FLOAT_FUNCTIONS}
    alias Value = vec4f;
    ${['held', 'received'].map((name) => {
      const value = isHalf(from) ? `vec4f(unpack_${from}(stored.x), unpack_${from}(stored.y))` : 'stored';
      return `fn load_${name}(index: u32) -> Value { let stored = ${name}[index]; return ${value}; }`;
    })}
    ${SUM_AT}`,
  main: wgsl`
    let index = group * ${THREADS}u + thread;
    if (index >= params.size) { return; }
    let sum = sumAt(index);
    out[index] = ${isHalf(to) ? `vec2u(stored_${to}(sum.xy), stored_${to}(sum.zw))` : 'sum'};`,
}));

function gpuKernel({ context, inputs, outputs: { out } }: KernelCall<SumRowsSignature>): void {
  const [, rows, inner] = out.shape;
  const uniforms = { rows, heldRows: inputs.held.shape[1], receivedRows: inputs.received.shape[1], inner };
  const [from, to, size] = [inputs.held.dtype, out.dtype, out.size / 4];
  if (!isFloat(from) || !isFloat(to) || inner % 4 !== 0 || inputs.held.size + inputs.received.size === 0) {
    launch(context, { from, to }, { inputs, output: out, uniforms });
    return;
  }
  // An empty tensor is smaller than one element of its binding.
  const [held, received] = [inputs.held, inputs.received].filter(({ size }) => size > 0);
  dispatch(context, vec4Shader({ from, to }), {
    bindings: { held, received: received ?? held, table: inputs.table, out },
    uniforms: { ...uniforms, inner: inner / 4, size },
    groups: Math.ceil(size / THREADS),
  });
}

function cpuKernel({ inputs, outputs: { out } }: KernelCall<SumRowsSignature>): void {
  const [outers, rows, inner] = out.shape;
  const [heldRows, receivedRows] = [inputs.held.shape[1], inputs.received.shape[1]];
  const [held, received, table] = [inputs.held, inputs.received, inputs.table].map(loadElements);
  // Of the inputs' kind, so that each addition rounds or wraps as it does on a GPU.
  const sums = new (held.constructor as Float32ArrayConstructor)(out.size);
  for (let outer = 0, to = 0; outer < outers; outer++) {
    for (let row = 0; row < rows; row++, to += inner) {
      for (let at = table[row]; at < table[row + 1]; at++) {
        const isHeld = table[at] < heldRows;
        const from = inner * (isHeld ? outer * heldRows + table[at] : outer * receivedRows + table[at] - heldRows);
        const term = (isHeld ? held : received).subarray(from, from + inner);
        if (at === table[row]) sums.set(term, to);
        else for (let column = 0; column < inner; column++) sums[to + column] += term[column];
      }
    }
  }
  storeElements(out, sums);
}

/** Gathers rows from two tensors and sums them in a given order. It packs messages, and unpacks and reduces them. */
export const sumRowsOperator: Operator<SumRowsSignature> = /* @__PURE__ */ new Operator({
  name: 'sumRows',
  kernels: /* @__PURE__ */ kernelPair(DTYPES, gpuKernel, cpuKernel),
});

/** The sums that `rowTable` describes. Floats are added in f32, and may be rounded to another float `dtype`. */
export function sumRows(caller: string, held: Tensor, received: Tensor, table: RowTable, dtype: DType): Tensor {
  const { context, shape } = held;
  return context.scope(() => {
    const bits = new Uint32Array(table.buffer, table.byteOffset, table.length);
    const inputs = { held, received, table: context.tensorFromBits(bits, [table.length], 'i32') };
    const outputs = { out: { shape: [shape[0], table[0] - 1, shape[2]], dtype } };
    return sumRowsOperator.run(context, { caller, dtype: held.dtype, inputs, outputs, attributes: undefined }).out;
  });
}
