import { relativeError } from '@wgops/testing';

/** Attention keeps within 1e-5 in f32, and the answer that it is held against is rounded to f32 as often. */
export const TOLERANCE = 2e-5;

/** Prints the relative error in norm. If it is too large, the process will exit with 1. */
export function check(name: string, actual: ArrayLike<number>, expected: ArrayLike<number>): void {
  const error = relativeError(actual, expected);
  const passed = error <= TOLERANCE;
  console.log(`${name.padEnd(24)}${error.toExponential(1)}  ${passed ? 'ok' : `FAILED: ${TOLERANCE} is allowed`}`);
  if (!passed) process.exitCode = 1;
}
