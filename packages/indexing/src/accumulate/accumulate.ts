import type { DType, Tensor } from '@wgops/core';
import { checkOptions } from '@wgops/core/internal';
import { checkTensor } from '@wgops/core/kernel';
import type { AxisOptions, Ids } from '../items.js';
import { checkValues, runIndexed } from '../run-indexed.js';
import type { Scalar } from '../scalar.js';
import { type Index, indexAlongAxis, indexAtAxis } from '../selection/index-of.js';
import { indexAddOperator } from './operator.js';

function addAt<T extends Tensor>(caller: string, x: T, index: Index, given: unknown, out?: Tensor): T {
  const values = checkValues(caller, x, index, given);
  return runIndexed(indexAddOperator, { caller, x, index, shape: x.shape, values, out }) as T;
}

/**
 * `x` with `values` added to the slices that `gather` would read along an axis, 0 by default.
 *
 * @example
 * ```ts
 * const ids = ctx.tensor([2, 0, 2], [3], 'i32');
 * const values = ctx.tensor([1, 2, 3], [3]);
 * console.log(await indexAdd(ctx.zeros([3]), ids, values).read()); // [2, 0, 4]
 * ```
 */
export function indexAdd<D extends DType, R extends number>(
  x: Tensor<D, R>,
  ids: Ids,
  values: Tensor<NoInfer<D>> | Scalar<NoInfer<D>>,
  options: AxisOptions<NoInfer<D>> = {},
): Tensor<D, R> {
  checkTensor('indexAdd', 'x', x);
  checkOptions('indexAdd', options, ['axis', 'out']);
  const { axis = 0, out } = options;
  return addAt('indexAdd', x, indexAtAxis('indexAdd', x, ids, axis), values, out);
}

/**
 * `x` with `values` added to the elements that `takeAlongAxis` would read along an axis, the last by default:
 * `out[i, ids[i, j]] += values[i, j]`.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([1, 2, 3, 4, 5, 6], [2, 3]);
 * const ids = ctx.tensor([2, 0], [2, 1], 'i32');
 * console.log(await scatterAdd(x, ids, 10).read()); // [1, 2, 13, 14, 5, 6]
 * ```
 */
export function scatterAdd<D extends DType, R extends number>(
  x: Tensor<D, R>,
  ids: Tensor<'i32'>,
  values: Tensor<NoInfer<D>> | Scalar<NoInfer<D>>,
  options: AxisOptions<NoInfer<D>> = {},
): Tensor<D, R> {
  checkTensor('scatterAdd', 'x', x);
  checkOptions('scatterAdd', options, ['axis', 'out']);
  const { axis = -1, out } = options;
  return addAt('scatterAdd', x, indexAlongAxis('scatterAdd', x, ids, axis), values, out);
}
