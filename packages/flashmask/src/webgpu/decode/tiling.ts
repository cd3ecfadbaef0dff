import { isHalf } from '@wgops/core/internal';
import type { PassConfig, TileShape } from '../common/passes.js';

export interface DecodeTiling {
  readonly threads: number;
  /** The queries of a workgroup. Every key group holds them all. */
  readonly blockM: number;
  /** The queries in a thread's register tile, and the threads that divide their columns. */
  readonly tileRows: number;
  readonly threadsPerRow: number;
}

export type DecodeConfig = PassConfig & DecodeTiling;

/** The most query rows that may share a key head. */
export const MOST_ROWS = 16;

/** vec4s in a chunk, which is what a thread loads at once: 16 bytes, unless that does not divide a row of halves. */
export function chunkVec4s({ dtype, headSize, valueSize }: PassConfig): 1 | 2 {
  return isHalf(dtype) && headSize % 8 === 0 && valueSize % 8 === 0 ? 2 : 1;
}

/** A workgroup's thread rows, those of each key group, and its key groups. */
export function countsOf(tiling: DecodeTiling): Record<'threadRows' | 'rowsPerGroup' | 'keyGroups', number> {
  const [threadRows, rowsPerGroup] = [tiling.threads / tiling.threadsPerRow, tiling.blockM / tiling.tileRows];
  return { threadRows, rowsPerGroup, keyGroups: threadRows / rowsPerGroup };
}

export function decodeTile(tiling: DecodeTiling): TileShape {
  return { threads: tiling.threads, blockM: tiling.blockM, blockN: 4 * countsOf(tiling).keyGroups };
}

function powerOfTwoFrom(count: number): number {
  return 2 ** Math.ceil(Math.log2(count));
}

export function blockFor(rows: number): number {
  return Math.max(4, powerOfTwoFrom(rows));
}

/**
 * As timed on an H200. Up to four queries, a thread loads 32 bytes of each key, which keeps most in flight. With more, it
 * takes eight queries, to unpack each key less often. A thread row has at least a thread for each of its slots.
 */
export function decodeTiling({ dtype, headSize, valueSize }: PassConfig, blockM: number): DecodeTiling {
  const [threads, tileRows, columns] = blockM <= 4 ? [128, 4, isHalf(dtype) ? 16 : 8] : [64, 8, 8];
  const threadsPerRow = Math.max(tileRows, powerOfTwoFrom(Math.max(headSize, valueSize) / columns));
  return { threads: Math.min(threads, 16 * threadsPerRow), blockM, tileRows, threadsPerRow };
}
