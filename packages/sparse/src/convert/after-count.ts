import { cast, type Tensor } from '@wgops/core';
import type { Pattern } from '../pattern/pattern.js';
import { borrow, SparseTensor } from '../tensor.js';

/**
 * Waits for a number of entries, then builds the result from it and from `x` as it was at the call: the caller may write
 * to `x`, or dispose of it, in the meantime. All that the two steps make is freed, except the result.
 */
export async function afterCount<T>(
  x: Tensor,
  count: () => Promise<T>,
  build: (x: Tensor, counted: T) => SparseTensor,
): Promise<SparseTensor> {
  const scope = x.context.createScope();
  try {
    // The handle holds the pattern that `x` may be the values of.
    const [counting, snapshot] = scope.run(() => [count(), cast(borrow(x), x.dtype)] as const);
    const counted = await counting;
    return scope.release(scope.run(() => build(snapshot, counted)));
  } finally {
    scope.dispose();
  }
}

/** `a`'s values on another pattern. It yields once, so that no synchronous scope frees a result that is promised. */
export async function relabel(a: SparseTensor, patternFor: (pattern: Pattern) => Pattern): Promise<SparseTensor> {
  const scope = a.context.createScope();
  const result = scope.run(() => new SparseTensor(patternFor(a.pattern), borrow(a.values)));
  // Any scope that is running now will have ended.
  await undefined;
  return scope.release(result);
}
