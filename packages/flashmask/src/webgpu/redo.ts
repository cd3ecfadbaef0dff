// A fast kernel marks the rows that it cannot compute accurately, and an exact kernel then redoes those rows. All of it
// happens on the device: the exact kernel is always launched, and returns at once if nothing is marked.
//
// `redo` has a word for each row of `q` or `k`, with a bit for each result. One more word comes first, the OR of them all.
import type { Context, Tensor } from '@wgops/core';
import type { Dimensions } from '../attention/signatures.js';

/** The bit that marks a row of each result. */
export const REDO_BITS = { out: 1, stats: 2, dq: 4, dk: 8, dv: 16 } as const;

/** Declares `markRow`. Needs `redo` as `atomic<u32>`. An integer OR gives the same words in any order. */
export const MARK_ROW: string = `
  fn markRow(index: u32, bit: u32) {
    atomicOr(&redo[1u + index], bit);
    if ((atomicLoad(&redo[0]) & bit) == 0u) { atomicOr(&redo[0], bit); }
  }`;

/** Declares `isMarked` and `isAnyMarked`. Needs `redo` as read-only `u32`, which makes both uniform. */
export const IS_MARKED: string = `
  fn isMarked(index: u32, bits: u32) -> bool {
    return (redo[1u + index] & bits) != 0u;
  }
  fn isAnyMarked(bits: u32) -> bool {
    return (redo[0] & bits) != 0u;
  }`;

/** New marks, all clear. The forward has no rows of keys to mark. */
export function clearMarks(context: Context, sizes: Dimensions, direction: 'forward' | 'backward'): Tensor {
  const keyRows = direction === 'backward' ? sizes.keyLength * sizes.keyHeads : 0;
  return context.zeros([1 + sizes.batch * Math.max(sizes.queryLength * sizes.queryHeads, keyRows)], 'u32');
}
