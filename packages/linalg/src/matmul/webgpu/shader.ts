// What the variants share: the tile scheduler, the operands' loads and the result's stores. `rows`, `columns` and
// `inner` are M, N and K, and `outer` is M for `a` and N for `b`. Operands are read in their stored layout, a vector at
// a time: `vectorLength` consecutive elements of one stored row.
import type { FloatDType } from '@wgops/core';
import { isHalf, unroll, vec4Type } from '@wgops/core/internal';
import { type Code, FLOAT_FUNCTIONS, reads, type ShaderSource, wgsl, writes } from '@wgops/core/kernel';

export type Operand = 'a' | 'b';
export const OPERANDS: readonly Operand[] = ['a', 'b'];

/** What a product's shader is specialised on. Lengths are uniforms. */
export interface Form {
  /** They differ only if one is f32. */
  readonly dtypes: Readonly<Record<Operand, FloatDType>>;
  readonly resultDType: FloatDType;
  /** Whether K is an operand's contiguous axis. */
  readonly isKMajor: Readonly<Record<Operand, boolean>>;
  /** Whether the operands' stored rows are multiples of `vectorLength`, so that a vector is one aligned load. */
  readonly hasWholeVectors: boolean;
  /** Whether N is a multiple of 4. If not, the result must be f32. */
  readonly hasWholeVec4s: boolean;
}

export type OperandForm = Omit<Form, 'resultDType' | 'hasWholeVec4s'>;

/** A workgroup's tile: M × N results, and the K that one iteration of the mainloop covers. */
export interface Tile {
  readonly rows: number;
  readonly columns: number;
  readonly blockK: number;
}

/** A variant's part of the shader. */
export interface Variant {
  readonly tile: Tile;
  readonly threads: number;
  /** Elements in one load. */
  readonly vectorLength: number;
  readonly usesMatrices?: boolean;
  /** Binds the `ranges` of ranges.ts. */
  readonly isScaled?: boolean;
  /** Must have `fn packQuad(values: vec4f)`, which gives four halves, if the result has them. */
  readonly declarations: Code;
  /** The mainloop and the epilogue. `task` is the workgroup's tile. */
  readonly main: Code;
}

const UNIFORMS = {
  count: 'u32',
  rows: 'u32',
  columns: 'u32',
  inner: 'u32',
  /** The K of each split, a multiple of `blockK`. */
  splitLength: 'u32',
  /** Stored rows from one of the batch's matrices to the next. */
  aStride: 'u32',
  bStride: 'u32',
} as const;

export type ProductUniforms = Readonly<Record<keyof typeof UNIFORMS, number>>;
export type ProductSource = ShaderSource<Operand | 'ranges' | 'out', keyof typeof UNIFORMS>;

/** Tiles are launched down groups of this many tile rows, so that those that run together share operands in L2. */
const GROUP_M = 8;

const TASK = /* @__PURE__ */ wgsl`
  struct Task {
    // The matrix of the output. Under split-K, each split has a whole batch of them.
    plane: u32,
    row: u32,
    column: u32,
    start: u32,
    end: u32,
    aFirst: u32,
    bFirst: u32,
  }`;

function declareTask({ rows, columns }: Tile): string {
  return wgsl`
    fn taskOf(group: u32) -> Task {
      let down = (params.rows + ${rows - 1}u) / ${rows}u;
      let across = (params.columns + ${columns - 1}u) / ${columns}u;
      let plane = group / (down * across);
      let tile = group % (down * across);
      let top = tile / (${GROUP_M}u * across) * ${GROUP_M}u;
      let height = min(${GROUP_M}u, down - top);
      let within = tile - top * across;
      let batch = plane % params.count;
      let start = plane / params.count * params.splitLength;
      return Task(
        plane, (top + within % height) * ${rows}u, within / height * ${columns}u,
        start, min(start + params.splitLength, params.inner), batch * params.aStride, batch * params.bStride);
    }`;
}

function wordsOf(dtype: FloatDType, vectorLength: number): number {
  return isHalf(dtype) ? vectorLength / 2 : vectorLength;
}

/** The WGSL type of a vector's bits. Eight f32 take two vec4u. */
export function vectorType(dtype: FloatDType, vectorLength: number): string {
  const words = wordsOf(dtype, vectorLength);
  return words > 4 ? 'array<vec4u, 2>' : `vec${words}u`;
}

/** WGSL for the two `vec4f` of a vector of eight elements. */
export function vec4sOf(name: Operand, { dtypes }: OperandForm, vector: string): string[] {
  return (isHalf(dtypes[name]) ? ['.xy', '.zw'] : ['[0]', '[1]']).map((part) => `unpack_${name}(${vector}${part})`);
}

/** A vector of f32, from its one or two vec4s. */
function joinVec4s(vectorLength: number, v: (at: number) => string): string {
  return vectorLength > 4 ? `array(${v(0)}, ${v(1)})` : v(0);
}

/** Loads a vector that starts at any element. Its row has `left` elements left, and the rest are zeros. */
function unalignedVector(name: Operand, dtype: FloatDType, vectorLength: number): string {
  const words = Math.min(wordsOf(dtype, vectorLength), 4);
  const type = `vec${words}u`;
  const each = (word: (at: number) => string): string =>
    `${type}(${Array.from({ length: words }, (_, at) => word(at)).join(', ')})`;
  if (!isHalf(dtype)) {
    return `return ${joinVec4s(vectorLength, (v) => {
      const loads = each((at) => `${name}[first + min(${4 * v + at}u, left - 1u)]`);
      return `select(vec4u(), ${loads}, ${each((at) => `${4 * v + at}u`)} < vec4u(left))`;
    })};`;
  }
  const places = each((at) => `${2 * at}u`);
  return wgsl`
    let last = (first + left - 1u) / 2u;
    ${unroll(words + 1, (at) => `let word${at} = ${name}[min(first / 2u + ${at}u, last)];`)}
    let even = ${each((at) => `word${at}`)};
    let odd = (even >> ${type}(16u)) | (${each((at) => `word${at + 1}`)} << ${type}(16u));
    let low = select(${type}(), ${type}(0xffffu), ${places} < ${type}(left));
    return select(even, odd, first % 2u == 1u) & select(low, ${type}(0xffffffffu), ${places} + 1u < ${type}(left));`;
}

/**
 * Declares `fetch_a(task, outer, inner)`, which loads the bits of the vector at those coordinates, clamped into the
 * matrix. It has no branch, so that a thread's loads are all in flight together. The caller must zero what lies past
 * `task.end`. Past M or N any value will do, since no result from it is stored.
 */
function declareFetch(name: Operand, form: OperandForm, vectorLength: number): string {
  const dtype = form.dtypes[name];
  const [origin, length] = name === 'a' ? ['task.row', 'params.rows'] : ['task.column', 'params.columns'];
  const axes = [
    { place: `${origin} + outer`, length },
    { place: 'inner', length: 'params.inner' },
  ];
  const [down, across] = form.isKMajor[name] ? axes : axes.toReversed();
  const index = `row * (width / ${vectorLength}u) + column / ${vectorLength}u`;
  const alignedVector = isHalf(dtype)
    ? `${name}[${index}]`
    : joinVec4s(vectorLength, (v) => `${name}[(${index}) * ${vectorLength / 4}u + ${v}u]`);
  return wgsl`
    fn fetch_${name}(task: Task, outer: u32, inner: u32) -> ${vectorType(dtype, vectorLength)} {
      let row = task.${name}First + min(${down.place}, ${down.length} - 1u);
      let column = min(${across.place}, (${across.length} - 1u) / ${vectorLength}u * ${vectorLength}u);
      let width = ${across.length};
      ${
        form.hasWholeVectors
          ? `return ${alignedVector};`
          : [
              'let first = row * width + column;',
              'let left = width - column;',
              unalignedVector(name, dtype, vectorLength),
            ]
      }
    }`;
}

/** Declares `unpack_a(bits)`, which gives four elements. */
function declareUnpack(name: Operand, dtype: FloatDType): string {
  return wgsl`
    fn unpack_${name}(bits: ${vectorType(dtype, 4)}) -> vec4f {
      return ${isHalf(dtype) ? `vec4f(unpack_${dtype}(bits.x), unpack_${dtype}(bits.y))` : 'bitcast<vec4f>(bits)'};
    }`;
}

/** Guards the prefetch of the K tile at `k0`. The branch also stops compilers from sinking each load to its use. */
export function ifTileIsLeft(loads: Code): string {
  return wgsl`
    if (k0 < task.end) {
      ${loads}
    }`;
}

/** Declares `storeVec4(task, down, across, values)`, for four adjacent results in one row of the tile. */
function declareStore({ resultDType, hasWholeVec4s }: Form): string {
  return wgsl`
    fn storeVec4(task: Task, down: u32, across: u32, values: vec4f) {
      let column = task.column + across;
      if ((task.row + down >= params.rows) | (column >= params.columns)) { return; }
      let first = (task.plane * params.rows + task.row + down) * params.columns + column;
      ${
        hasWholeVec4s
          ? `out[first / 4u] = ${isHalf(resultDType) ? 'packQuad(values)' : 'values'};`
          : unroll(4, (at) => `if (column + ${at}u < params.columns) { out[first + ${at}u] = values[${at}]; }`)
      }
    }`;
}

/** What a shader needs to load vectors of the operands. */
export function operandSource(
  form: OperandForm,
  vectorLength: number,
): Omit<ShaderSource<Operand, keyof typeof UNIFORMS>, 'threads' | 'main'> {
  const { dtypes, hasWholeVectors } = form;
  const [a, b] = OPERANDS.map((name) =>
    reads(hasWholeVectors ? `vec${Math.min(wordsOf(dtypes[name], vectorLength), 4)}u` : 'u32'),
  );
  const functions = OPERANDS.map((name) => [declareFetch(name, form, vectorLength), declareUnpack(name, dtypes[name])]);
  return { bindings: { a, b }, uniforms: UNIFORMS, declarations: [FLOAT_FUNCTIONS, TASK, functions] };
}

export function productSource(form: Form, variant: Variant): ProductSource {
  const { tile, threads, vectorLength, usesMatrices, isScaled = false } = variant;
  const { bindings, uniforms, declarations } = operandSource(form, vectorLength);
  const out = writes(form.hasWholeVec4s ? vec4Type(form.resultDType) : 'f32');
  return {
    bindings: { ...bindings, ranges: isScaled && reads('vec2u'), out },
    uniforms,
    threads,
    usesMatrices,
    declarations: [declarations, declareTask(tile), declareStore(form), variant.declarations],
    main: ['let task = taskOf(group);', variant.main],
  };
}
