import { WgopsError } from '@wgops/core';

/** What the command accepts. Each is checked before the work that it bounds. */
export const LIMITS = {
  tokens: 2 ** 26,
  documents: 2 ** 20,
  lengthsBytes: 16 * 2 ** 20,
  maskBytes: 256 * 2 ** 20,
};

export const formatCount = (value: number): string => Math.round(value).toLocaleString('en-US');

/** Throws if `value`, a number of `things`, is past `limit`. */
export function checkLimit(value: number, limit: number, things: string): void {
  if (value <= limit) return;
  throw new WgopsError('TOO_LARGE', 'cp-balance', `the input is past the limit of ${formatCount(limit)} ${things}`);
}
