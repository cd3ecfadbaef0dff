import type { DType, Tensor } from '@wgops/core';
import { DTYPES, kernelPair } from '@wgops/core/internal';
import {
  defineMap,
  type KernelCall,
  loadElements,
  Operator,
  radixSort,
  type SortedKeys,
  scratch,
  storeElements,
} from '@wgops/core/kernel';
import { compareValues, keyFunction, maxKeyOf } from './keys.js';
import { LINE_FUNCTIONS, LINE_UNIFORMS, type Lines, linesOf, transposed } from './lines.js';

/** The signature of `argsortOperator`. */
export type ArgsortSignature = {
  /** The values. */
  inputs: { x: Tensor };
  /** For each place in a sorted line, where in the line its value was. */
  outputs: { out: Tensor };
  /** The axis is counted from the front. */
  attributes: { readonly axis: number; readonly descending: boolean };
};

/** Makes each line's keys a row. Flipping every bit reverses the order and leaves ties as they were. */
const makeKeys = /* @__PURE__ */ defineMap('sortKeys', (dtype: DType) => ({
  inputs: { x: 'u32' },
  output: 'u32',
  uniforms: { ...LINE_UNIFORMS, flip: 'u32' },
  declarations: [LINE_FUNCTIONS, keyFunction(dtype)],
  element: 'return keyAt(transposed(index, params.inner, params.length)) ^ params.flip;',
}));

const rowsToLines = /* @__PURE__ */ defineMap('rowsToLines', () => ({
  inputs: { rows: 'u32' },
  output: 'u32',
  uniforms: LINE_UNIFORMS,
  declarations: LINE_FUNCTIONS,
  element: 'return load_rows(transposed(index, params.length, params.inner));',
}));

/** Sorts each line of `x`, and gives its keys and its order as a row. The keys of a descending sort are flipped. */
export function sortLinesOnGpu(x: Tensor, lines: Lines, descending: boolean, order?: Tensor): SortedKeys {
  const { context } = x;
  const maxKey = maxKeyOf(x.dtype);
  const keys = scratch(context, [x.size], 'u32');
  makeKeys(context, x.dtype, { inputs: { x }, output: keys, uniforms: { ...lines, flip: descending ? maxKey : 0 } });
  return radixSort(context, keys, { maxKey, rowLength: lines.length, order });
}

function gpu({ context, inputs: { x }, outputs: { out }, attributes }: KernelCall<ArgsortSignature>): void {
  const lines = linesOf(x.shape, attributes.axis);
  const { order } = sortLinesOnGpu(x, lines, attributes.descending, lines.inner === 1 ? out : undefined);
  if (order !== out) rowsToLines(context, undefined, { inputs: { rows: order }, output: out, uniforms: lines });
}

/** For CPU kernels: the places of a line's values, in the order of a stable sort. */
export function sortedPlaces(line: ArrayLike<number>, descending: boolean): number[] {
  const places = Array.from({ length: line.length }, (_, place) => place);
  return places.sort((a, b) => (descending ? -1 : 1) * compareValues(line[a], line[b]));
}

function cpu(call: KernelCall<ArgsortSignature>): void {
  const { x } = call.inputs;
  const { out } = call.outputs;
  const { axis, descending } = call.attributes;
  const { length, inner } = linesOf(x.shape, axis);
  const values = loadElements(x);
  const order = new Int32Array(x.size);
  for (let row = 0; row < x.size; row += length) {
    const first = transposed(row, inner, length);
    const line = Array.from({ length }, (_, place) => values[first + place * inner]);
    for (const [place, from] of sortedPlaces(line, descending).entries()) order[first + place * inner] = from;
  }
  storeElements(out, order);
}

/** The operator behind `argsort`, and the first half of `sort`. */
export const argsortOperator: Operator<ArgsortSignature> = /* @__PURE__ */ new Operator({
  name: 'argsort',
  kernels: /* @__PURE__ */ kernelPair(DTYPES, gpu, cpu),
});
