import { isHalf } from '@wgops/core/internal';
import type { SweepConfig, Tile } from '../sweep/roles.js';

/** Threads form teams, teams form strands, and each strand takes four keys of a step. */
export interface DecodeTiling {
  readonly threads: number;
  /** The rows of a workgroup. Every strand holds them all. */
  readonly rows: number;
  /** Rows that a team holds, and its threads. */
  readonly teamRows: number;
  readonly members: number;
}

export type DecodeConfig = SweepConfig & DecodeTiling;

/** The most rows that may share a key head. */
export const MOST_ROWS = 16;

/** Quads in an item, which is what a thread loads at once: 16 bytes, unless that does not divide a row of halves. */
export function itemQuads({ dtype, headSize, valueSize }: SweepConfig): 1 | 2 {
  return isHalf(dtype) && headSize % 8 === 0 && valueSize % 8 === 0 ? 2 : 1;
}

/** A workgroup's teams and strands, and the bands of rows: each strand has a team for each band. */
export function countsOf(tiling: DecodeTiling): Record<'teams' | 'bands' | 'strands', number> {
  const [teams, bands] = [tiling.threads / tiling.members, tiling.rows / tiling.teamRows];
  return { teams, bands, strands: teams / bands };
}

export function decodeTile(tiling: DecodeTiling): Tile {
  return { threads: tiling.threads, rows: tiling.rows, step: 4 * countsOf(tiling).strands };
}

function powerOfTwoFrom(count: number): number {
  return 2 ** Math.ceil(Math.log2(count));
}

/** The rows of the tile that holds `count`. */
export function tileRows(count: number): number {
  return Math.max(4, powerOfTwoFrom(count));
}

/**
 * As timed on an H200. Up to four rows, a member loads 32 bytes of each key, which keeps most in flight. With more, it
 * takes eight rows, to unpack each key less often. A team has at least as many members as rows, one for each seat.
 */
export function decodeTiling({ dtype, headSize, valueSize }: SweepConfig, rows: number): DecodeTiling {
  const [threads, teamRows, columns] = rows <= 4 ? [128, 4, isHalf(dtype) ? 16 : 8] : [64, 8, 8];
  const members = Math.max(teamRows, powerOfTwoFrom(Math.max(headSize, valueSize) / columns));
  return { threads: Math.min(threads, 16 * members), rows, teamRows, members };
}
