import type { Context, Shape } from '@wgops/core';
import { sizeOf } from '@wgops/core/internal';
import { Operator, prefixSum, radixSort, segmentOffsets, wgsl } from '@wgops/core/kernel';
import { defineIndexMap, indexKernels, indexSpec } from './index-map.js';
import type { Indices } from './pattern.js';
import { keyWeights, projectInto } from './project.js';
import type { FindOffsetsSignature, FindRunsSignature, SortSignature } from './signatures.js';

/** The operator that sorts entries by row, by column or by place. */
export const sortOperator: Operator<SortSignature> = /* @__PURE__ */ new Operator({
  name: 'sortEntries',
  kernels: /* @__PURE__ */ indexKernels('coo', ({ context, inputs, outputs, attributes }) => {
    radixSort(context, inputs.keys, { ...attributes, ...outputs });
  }),
});

/** Entries by key. */
export interface Sorted {
  /** Their keys, which never fall. */
  readonly keys: Indices;
  /** The entry that each key is of; those with one key keep their order. It is absent if they are stored by key. */
  readonly order?: Indices;
}

/** Sorts `keys`, which are below `bound`. */
export function sortKeys(caller: string, keys: Indices, bound: number): Required<Sorted> {
  const outputs = { sorted: indexSpec(keys.size), order: indexSpec(keys.size) };
  const call = { inputs: { keys }, outputs, attributes: { maxKey: Math.max(bound - 1, 0) } };
  const { sorted, order } = sortOperator.run(keys.context, { caller, dtype: 'i32', layout: 'coo', ...call });
  return { keys: sorted, order };
}

/** Where in the permutation `order` each number is. */
export function invert(caller: string, order: Indices): Indices {
  return sortKeys(caller, order, order.size).order;
}

/** The operator that makes offsets of sorted keys. */
export const findOffsetsOperator: Operator<FindOffsetsSignature> = /* @__PURE__ */ new Operator({
  name: 'findOffsets',
  kernels: /* @__PURE__ */ indexKernels('coo', ({ context, inputs, outputs }) =>
    segmentOffsets(context, inputs.keys, outputs.offsets),
  ),
});

/** For each number from 0 to `bound`, how many of `keys`, which never fall, are below it. */
export function findOffsets(caller: string, keys: Indices, bound: number): Indices {
  const call = { inputs: { keys }, outputs: { offsets: indexSpec(bound + 1) }, attributes: undefined };
  return findOffsetsOperator.run(keys.context, { caller, dtype: 'i32', layout: 'coo', ...call }).offsets;
}

/** The axes in groups whose flat index fits one i32 key, innermost first: the digits of a radix sort. */
function digitsOf(shape: Shape): number[][] {
  const digits: number[][] = [[]];
  for (let axis = shape.length - 1; axis >= 0; axis--) {
    const digit = digits[digits.length - 1];
    if (shape[axis] * sizeOf(digit.map((inner) => shape[inner])) <= 2 ** 31) digit.unshift(axis);
    else digits.push([axis]);
  }
  return digits;
}

/** Row-major order. Sorts are stable, so a tensor with more places than a key has values takes one for each digit. */
function sortByPlace(context: Context, indices: Indices, shape: Shape, output: Indices): void {
  const digits = digitsOf(shape);
  let order: Indices | undefined;
  for (const axes of digits) {
    const keys = projectInto(context, indices, keyWeights(shape, axes), order, output.size);
    const maxKey = Math.max(sizeOf(axes.map((axis) => shape[axis])) - 1, 0);
    const moves = radixSort(context, keys, { maxKey, order: digits.length === 1 ? output : undefined })
      .order as Indices;
    order = order ? projectInto(context, order, [[1]], moves, axes === digits.at(-1) ? output : output.size) : moves;
  }
}

const markNewPlaces = /* @__PURE__ */ defineIndexMap('markNewPlaces', {
  inputs: ['indices', 'order'],
  uniforms: ['axes', 'entries'],
  wgsl: /* @__PURE__ */ wgsl`
    let entry = u32(load_order(index));
    let previous = u32(load_order(max(index, 1u) - 1u));
    for (var row = 0u; row < params.axes * params.entries; row += params.entries) {
      if (load_indices(row + entry) != load_indices(row + previous)) { return 1; }
    }
    return 0;`,
  cpu(index, { indices, order }, { axes, entries }) {
    const [entry, previous] = [order[index], order[Math.max(index - 1, 0)]];
    for (let row = 0; row < axes * entries; row += entries) {
      if (indices[row + entry] !== indices[row + previous]) return 1;
    }
    return 0;
  },
});

/** Entries in row-major order, whose keys count the distinct places before theirs. */
export type Runs = { readonly keys: Indices; readonly order: Indices };

/** The operator that finds the distinct places for `coalesce`. */
export const findRunsOperator: Operator<FindRunsSignature> = /* @__PURE__ */ new Operator({
  name: 'findRuns',
  kernels: /* @__PURE__ */ indexKernels('coo', ({ context, inputs: { indices }, outputs, attributes: { shape } }) => {
    const { keys, order } = outputs;
    sortByPlace(context, indices, shape, order);
    const marks = markNewPlaces(context, { indices, order }, { axes: shape.length, entries: order.size }, order.size);
    prefixSum(context, marks, keys);
  }),
});

export function findRuns(caller: string, indices: Indices, shape: Shape): Runs {
  const nnz = indices.shape[1];
  const outputs = { keys: indexSpec(nnz), order: indexSpec(nnz) };
  const call = { inputs: { indices }, outputs, attributes: { shape } };
  return findRunsOperator.run(indices.context, { caller, dtype: 'i32', layout: 'coo', ...call });
}
