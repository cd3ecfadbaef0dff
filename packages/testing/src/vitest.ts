// For the tests that are not cases: of errors, lifetimes and caches.
import type { Context, ErrorCode } from '@wgops/core';
import { afterAll, expect } from 'vitest';
import { openTarget, type TargetName } from './targets.js';

export * from './temporary-folder.js';

/** A context that lasts as long as the test file, or the `describe` block, that asks for it. */
export async function contextForTests(name: TargetName): Promise<Context> {
  const { context, close } = await openTarget(name);
  afterAll(close);
  return context;
}

/** Matches a `WgopsError` with this code, whose message matches `message`. */
export function wgopsError(code: ErrorCode, message: RegExp = /./): Error {
  return expect.objectContaining({ name: 'WgopsError', code, message: expect.stringMatching(message) });
}
