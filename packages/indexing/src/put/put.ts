import type { DType, OutOptions, Tensor } from '@wgops/core';
import { checkBoolean, checkOptions } from '@wgops/core/internal';
import { checkTensor } from '@wgops/core/kernel';
import { indexAddOperator } from '../accumulate/operator.js';
import type { IndexItem } from '../items.js';
import { checkValues, runIndexed } from '../run-indexed.js';
import type { Scalar } from '../scalar.js';
import { indexOfItems } from '../selection/index-of.js';
import { indexPutOperator } from './operator.js';

/** Options of `indexPut`. */
export interface PutOptions<D extends DType = DType> extends OutOptions<Tensor<D>> {
  /** Adds the values to `x`, duplicates included, in a fixed order. Bools are combined by "or". */
  readonly accumulate?: boolean;
}

/**
 * A copy of `x` after `x[index] = values`, by NumPy's rules. `values` broadcasts to the shape that `indexGet` would
 * give. Where an element is selected more than once, the last value wins. With `{ out: x }` it works in place.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([1, 2, 3, 4, 5, 6], [2, 3]);
 * console.log(await indexPut(x, [slice(), 1], 0).read()); // [1, 0, 3, 4, 0, 6]: x[:, 1] = 0
 * ```
 */
export function indexPut<D extends DType, R extends number>(
  x: Tensor<D, R>,
  index: readonly IndexItem[],
  values: Tensor<NoInfer<D>> | Scalar<NoInfer<D>>,
  options: PutOptions<NoInfer<D>> = {},
): Tensor<D, R> {
  const caller = 'indexPut';
  checkTensor(caller, 'x', x);
  checkOptions(caller, options, ['accumulate', 'out']);
  const { accumulate = false, out } = options;
  checkBoolean(caller, 'accumulate', accumulate);
  const checked = indexOfItems(caller, x, index);
  const given = checkValues(caller, x, checked, values);
  // A put needs no tensor for zeros, and writes them in wide units.
  const own = !accumulate && Object.is(given, 0) ? undefined : given;
  const call = { caller, x, index: checked, shape: x.shape, values: own, out };
  return runIndexed(accumulate ? indexAddOperator : indexPutOperator, call) as Tensor<D, R>;
}
