import { isHalf } from '@wgops/core/kernel';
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

/** The teams of a workgroup and of a strand, and the strands of a workgroup. */
export function countsOf({
  threads,
  rows,
  teamRows,
  members,
}: DecodeTiling): Record<'teams' | 'bands' | 'strands', number> {
  const [teams, bands] = [threads / members, rows / teamRows];
  return { teams, bands, strands: teams / bands };
}

export function decodeTile(tiling: DecodeTiling): Tile {
  return { threads: tiling.threads, rows: tiling.rows, step: 4 * countsOf(tiling).strands };
}

/** A member takes eight columns, so that a team's loads are whole cache lines. */
export function decodeTiling({ headSize, valueSize }: SweepConfig, rowCount: number): DecodeTiling {
  const roundUp = (count: number): number => Math.max(4, 2 ** Math.ceil(Math.log2(count)));
  return { threads: 128, rows: roundUp(rowCount), teamRows: 4, members: roundUp(Math.max(headSize, valueSize) / 8) };
}
