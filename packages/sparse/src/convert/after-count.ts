import type { Tensor } from '@wgops/core';
import type { Pattern } from '../pattern/pattern.js';
import { borrow, SparseTensor } from '../tensor.js';

/**
 * Waits for a number of entries, then builds the result from it and from `x`. All that the two steps make is freed,
 * except the result, which no scope owns. The caller may dispose of `x` in the meantime.
 */
export async function afterCount<T>(
  x: Tensor,
  count: () => Promise<T>,
  build: (x: Tensor, counted: T) => SparseTensor,
): Promise<SparseTensor> {
  const scope = x.context.createScope();
  try {
    // Boxed, because a scope refuses a promise.
    const [held, counting] = scope.run(() => [borrow(x), count()] as const);
    const counted = await counting;
    return scope.release(scope.run(() => build(held, counted)));
  } finally {
    scope.dispose();
  }
}

/** `a`'s values on another pattern, for a function that returns a promise though it has nothing to read back. */
export function relabel(a: SparseTensor, patternFor: (pattern: Pattern) => Pattern): Promise<SparseTensor> {
  return afterCount(
    a.values,
    async () => a.nnz,
    (values) => new SparseTensor(patternFor(a.pattern), borrow(values)),
  );
}
