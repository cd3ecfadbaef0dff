// What tests ask of a tensor or a context.
import type { Context, Tensor } from '@wgops/core';

/** A tensor's elements as a plain array. */
export async function valuesOf(tensor: Tensor): Promise<number[]> {
  return [...(await tensor.read())];
}

/** The bytes that someone has yet to free: those that are live outside the cache. */
export function heldBytes(context: Context): number {
  const { liveBytes, cachedBytes } = context.memory();
  return liveBytes - cachedBytes;
}
