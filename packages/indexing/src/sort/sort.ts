import type { DType, Tensor } from '@wgops/core';
import { checkAxis, checkBoolean, checkOptions } from '@wgops/core/internal';
import { checkTensor } from '@wgops/core/kernel';
import { type ArgsortSignature, argsortOperator } from './order.js';
import { reorderOperator } from './reorder.js';

/** Options of `sort` and `argsort`, whose result has dtype `D`. */
export interface SortOptions<D extends DType = DType> {
  /** The axis to sort along; the last by default. Rank 0 counts as shape `[1]`. */
  readonly axis?: number;
  /** Puts the greatest first. Equal values still keep their order. */
  readonly descending?: boolean;
  /** A tensor to write the result to. */
  readonly out?: Tensor<D>;
}

function checkSort(caller: string, x: Tensor, options: SortOptions): ArgsortSignature['attributes'] {
  checkTensor(caller, 'x', x);
  checkOptions(caller, options, ['axis', 'descending', 'out']);
  const { axis = -1, descending = false } = options;
  checkBoolean(caller, 'descending', descending);
  return { axis: checkAxis(caller, axis, Math.max(x.shape.length, 1)), descending };
}

function orderOf(caller: string, x: Tensor, attributes: ArgsortSignature['attributes'], out?: Tensor): Tensor {
  const outputs = { out: { shape: x.shape, dtype: 'i32' as const } };
  return argsortOperator.run(x.context, { dtype: x.dtype, caller, inputs: { x }, outputs, into: { out }, attributes })
    .out;
}

/**
 * The indices that sort `x` along an axis. The sort is stable, −0 equals 0, and NaN is greater than all else, so it
 * comes last unless `descending`.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([30, 10, 20], [3]);
 * console.log(await argsort(x).read()); // [1, 2, 0]
 * ```
 */
export function argsort<R extends number>(x: Tensor<DType, R>, options: SortOptions<'i32'> = {}): Tensor<'i32', R> {
  return orderOf('argsort', x, checkSort('argsort', x, options), options.out) as Tensor<'i32', R>;
}

/**
 * The values of `x` in the order that `argsort` gives. Each gradient goes back to where its value came from.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([30, 10, 20], [3]);
 * console.log(await sort(x).read()); // [10, 20, 30]
 * console.log(await sort(x, { descending: true }).read()); // [30, 20, 10]
 * ```
 */
export function sort<D extends DType, R extends number>(
  x: Tensor<D, R>,
  options: SortOptions<NoInfer<D>> = {},
): Tensor<D, R> {
  const attributes = checkSort('sort', x, options);
  const { context, dtype } = x;
  const call = { dtype, caller: 'sort', inputs: { x }, outputs: { out: x }, into: { out: options.out } };
  reorderOperator.check(context, call);
  const order = orderOf('sort', x, attributes);
  try {
    const reordering = { inputs: { x, order }, attributes: { axis: attributes.axis, inverse: false } };
    return reorderOperator.run(context, { ...call, ...reordering }).out as Tensor<D, R>;
  } finally {
    order.dispose();
  }
}
