import { type DType, reshape, type Tensor } from '@wgops/core';
import { checkAxis, checkBoolean, checkInteger, checkOptions, DTYPES, kernelPair } from '@wgops/core/internal';
import { checkTensor, type KernelCall, loadElements, Operator, storeElements } from '@wgops/core/kernel';
import { get } from '../get/operator.js';
import { selectAlongAxis } from '../selection/along-axis.js';
import { maxKeyOf } from '../sort/keys.js';
import { indexInLine, linesOf } from '../sort/lines.js';
import { sortedPlaces } from '../sort/order.js';
import { BITONIC_MAX_K, bitonicTopK } from './bitonic.js';
import { radixTopK } from './radix-select.js';

/** Options of `topK`. */
export interface TopKOptions {
  /** The axis to choose along; the last by default. Rank 0 counts as shape `[1]`. */
  readonly axis?: number;
  /** Whether to take the greatest values, which is the default, or the least. */
  readonly largest?: boolean;
}

/** What `topK` gives. Both have the shape of `x`, with `k` for the length of the axis. */
export interface TopK<D extends DType = DType, R extends number = number> {
  /** The chosen values, the best first. */
  readonly values: Tensor<D, R>;
  /** Where along the axis each was. */
  readonly indices: Tensor<'i32', R>;
}

/** The signature of `topKOperator`. */
export type TopKSignature = {
  /** The values. */
  inputs: { x: Tensor };
  /** The start of each line of the `argsort` that is descending if `largest`. */
  outputs: { out: Tensor };
  /** The axis is counted from the front. */
  attributes: Required<TopKOptions>;
};

function gpu({ inputs: { x }, outputs: { out }, attributes: { axis, largest } }: KernelCall<TopKSignature>): void {
  if (out.size === 0) return;
  const k = out.shape[axis];
  const candidates = { x, lines: linesOf(x.shape, axis), flip: largest ? maxKeyOf(x.dtype) : 0 };
  if (k <= BITONIC_MAX_K) bitonicTopK(candidates, k, out);
  else radixTopK(candidates, k, reshape(out, [-1, k, candidates.lines.inner]));
}

function cpu({ inputs: { x }, outputs: { out }, attributes: { axis, largest } }: KernelCall<TopKSignature>): void {
  const [lines, kept] = [linesOf(x.shape, axis), linesOf(out.shape, axis)];
  const values = loadElements(x);
  const indices = new Int32Array(out.size);
  for (let line = 0; line * kept.length < out.size; line++) {
    const own = Array.from({ length: lines.length }, (_, place) => values[indexInLine(lines, line, place)]);
    const order = sortedPlaces(own, largest);
    for (let place = 0; place < kept.length; place++) indices[indexInLine(kept, line, place)] = order[place];
  }
  storeElements(out, indices);
}

/** The operator that finds the indices of `topK`. Its values are a get. */
export const topKOperator: Operator<TopKSignature> = /* @__PURE__ */ new Operator({
  name: 'topK',
  kernels: /* @__PURE__ */ kernelPair(DTYPES, gpu, cpu),
});

/**
 * The `k` greatest values along an axis, in descending order, and their indices; or the least, ascending. They are the
 * start of what `sort` and `argsort` give: ties go to the lower index, and NaN is greater than all else. Each gradient
 * goes back to where its value came from.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([30, 10, 20], [3]);
 * const { values, indices } = topK(x, 2);
 * console.log(await values.read(), await indices.read()); // [30, 20], [0, 2]
 * ```
 */
export function topK<D extends DType, R extends number>(
  x: Tensor<D, R>,
  k: number,
  options: TopKOptions = {},
): TopK<D, R extends 0 ? 1 : R> {
  const caller = 'topK';
  checkTensor(caller, 'x', x);
  checkOptions(caller, options, ['axis', 'largest']);
  const { context, dtype } = x;
  const shape = x.shape.length === 0 ? [1] : x.shape;
  const { axis: given = -1, largest = true } = options;
  const axis = checkAxis(caller, given, shape.length);
  checkInteger(caller, 'k', k, 0, shape[axis]);
  checkBoolean(caller, 'largest', largest);
  return context.scope(() => {
    const source = shape === x.shape ? x : reshape(x, shape);
    const outputs = { out: { shape: shape.with(axis, k), dtype: 'i32' as const } };
    const call = { dtype, inputs: { x: source }, outputs, attributes: { axis, largest } };
    const indices = topKOperator.run(context, call).out;
    // No index repeats in a line, so the gradient needs no sort.
    const selection = selectAlongAxis(caller, shape, indices.shape, axis);
    return { values: get(source, { ids: indices }, { caller, selection, distinct: true }), indices };
  }) as TopK<D, R extends 0 ? 1 : R>;
}
