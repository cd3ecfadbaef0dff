// What tests ask of a tensor or a context.
import type { Context, Tensor } from '@wgops/core';

/** A tensor's elements as a plain array. */
export async function valuesOf(tensor: Tensor): Promise<number[]> {
  return [...(await tensor.read())];
}

/**
 * The bytes that no one has disposed of, outside the cache. Those that the garbage collector has reclaimed still count,
 * so that a test neither misses a leak nor depends on when the collector runs.
 */
export function heldBytes(context: Context): number {
  const { liveBytes, cachedBytes, reclaimedBytes } = context.memory();
  return liveBytes - cachedBytes + reclaimedBytes;
}
