import type { Context } from '@wgops/core';
import { heldBytes, valuesOf } from '@wgops/testing';
import { afterEach, beforeEach, expect } from 'vitest';
import type { SparseTensor } from '../src/index.js';

/** A sparse tensor's indices and values, as plain arrays. */
export async function arraysOf({ indices, crows, cols, values }: SparseTensor): Promise<Record<string, number[]>> {
  const arrays: Record<string, number[]> = {};
  for (const [name, part] of Object.entries({ indices, crows, cols, values })) {
    if (part) arrays[name] = await valuesOf(part);
  }
  return arrays;
}

/**
 * Gives the function that runs a piece of a test in the test's scope, and takes over what an asynchronous piece gives.
 * A test fails if it leaves anything else.
 */
export function scopeForEachTest(context: Context): <T>(work: () => T) => Promise<Awaited<T>> {
  let scope = context.createScope();
  let before = 0;
  beforeEach(() => {
    scope = context.createScope();
    before = heldBytes(context);
  });
  afterEach(() => {
    scope.dispose();
    expect(heldBytes(context)).toBe(before);
  });
  return async (work) => scope.add(await scope.run(() => [work()])[0]);
}
