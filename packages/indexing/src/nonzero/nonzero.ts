import type { Tensor } from '@wgops/core';
import { countNonzero, locateNonzero } from '@wgops/core/internal';
import { checkTensor } from '@wgops/core/kernel';

/** The flat indices of the true elements of `mask`, rising, where the host knows that there are `count`. */
export function truePositions(caller: string, mask: Tensor<'bool'>, count: number): Tensor<'i32', 1> {
  return mask.context.scope(
    () => locateNonzero(caller, countNonzero(caller, mask).running, [mask.size], [[count]])[0],
  ) as Tensor<'i32', 1>;
}

/**
 * The coordinates of the elements that are not zero, in row-major order: a tensor for each axis, as in NumPy, so that
 * `indexGet(x, await nonzero(mask))` selects by a mask. NaN is not zero, and rank 0 counts as shape `[1]`.
 *
 * `x` is read as it is at the call. The results are made after a wait, so only `ctx.scopeAsync` frees them.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([0, 7, 8, 0], [2, 2]);
 * const [rows, columns] = await nonzero(x);
 * console.log(await rows.read(), await columns.read()); // [0, 1], [1, 0]
 * ```
 */
export async function nonzero(x: Tensor): Promise<Tensor<'i32', 1>[]> {
  checkTensor('nonzero', 'x', x);
  const { running, total } = x.context.keep(countNonzero('nonzero', x));
  try {
    const [count] = await total.read();
    const shape = x.shape.length > 0 ? x.shape : [1];
    const vectors = shape.map(() => [count]);
    return locateNonzero('nonzero', running, shape, vectors) as Tensor<'i32', 1>[];
  } finally {
    running.dispose();
    total.dispose();
  }
}
