import type { DType, Tensor } from '@wgops/core';
import { argumentError, checkOptions, permuteAxes } from '@wgops/core/internal';
import { checkTensor } from '@wgops/core/kernel';
import { checkAxes } from '../axes.js';

/** Options of {@link transpose}. */
export interface TransposeOptions<D extends DType = DType> {
  /** The axis of `x` that each of the result's is. Negative ones count from the end. By default the last two swap. */
  readonly axes?: readonly number[];
  /** Takes the result in place of a new tensor. */
  readonly out?: Tensor<D>;
}

function checkPermutation({ shape }: Tensor, axes: readonly number[] | undefined): number[] | undefined {
  const rank = shape.length;
  if (axes === undefined) {
    if (rank < 2) throw argumentError('INVALID_SHAPE', 'transpose', 'the shape of x', 'of rank 2 or more', shape);
    return undefined;
  }
  if (Array.isArray(axes) && axes.length === rank) return checkAxes('transpose', 'axes', axes, rank);
  throw argumentError('INVALID_ARGUMENT', 'transpose', 'axes', `an array of the ${rank} axes of x`, axes);
}

/**
 * A copy of `x` with its axes in another order. Before a product, `matmul`'s own flags do this for nothing.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([1, 2, 3, 4, 5, 6], [2, 3]);
 * console.log(await transpose(x).read()); // [1, 4, 2, 5, 3, 6]
 * ```
 */
export function transpose<D extends DType, R extends number>(
  x: Tensor<D, R>,
  options: TransposeOptions<NoInfer<D>> = {},
): Tensor<D, R> {
  checkTensor('transpose', 'x', x);
  checkOptions('transpose', options, ['axes', 'out']);
  return permuteAxes(x, { axes: checkPermutation(x, options.axes), out: options.out }) as Tensor<D, R>;
}
