import type { Shape, Tensor } from '@wgops/core';
import { checkTensor } from '@wgops/core/kernel';
import { type CountNonzeroSignature, countNonzeroOperator } from './count.js';
import { locateNonzeroOperator } from './locate.js';

function countNonzero(caller: string, x: Tensor): CountNonzeroSignature['outputs'] {
  const outputs = { running: { shape: [x.size], dtype: 'u32' }, total: { shape: [], dtype: 'u32' } } as const;
  return countNonzeroOperator.run(x.context, { dtype: x.dtype, caller, inputs: { x }, outputs, attributes: undefined });
}

function locate(caller: string, running: Tensor, count: number, shape: Shape): Tensor<'i32', 1>[] {
  const outputs = Object.fromEntries(shape.map((_, axis) => [axis, { shape: [count], dtype: 'i32' as const }]));
  const call = { dtype: 'u32' as const, caller, inputs: { running }, outputs, attributes: shape };
  return Object.values(locateNonzeroOperator.run(running.context, call)) as Tensor<'i32', 1>[];
}

/** The flat indices of the true elements of `mask`, rising, where the host knows that there are `count`. */
export function truePositions(caller: string, mask: Tensor<'bool'>, count: number): Tensor<'i32', 1> {
  return mask.context.scope(() => locate(caller, countNonzero(caller, mask).running, count, [mask.size])[0]);
}

/**
 * The coordinates of the elements that are not zero, in row-major order: a tensor for each axis, as in NumPy, so that
 * `indexGet(x, await nonzero(mask))` selects by a mask. NaN is not zero, and rank 0 counts as shape `[1]`.
 *
 * `x` is read as it is at the call. The results are made after a wait, so only `ctx.scopeAsync` frees them.
 */
export async function nonzero(x: Tensor): Promise<Tensor<'i32', 1>[]> {
  checkTensor('nonzero', 'x', x);
  const { running, total } = x.context.keep(countNonzero('nonzero', x));
  try {
    const [count] = await total.read();
    return locate('nonzero', running, count, x.shape.length > 0 ? x.shape : [1]);
  } finally {
    running.dispose();
    total.dispose();
  }
}
