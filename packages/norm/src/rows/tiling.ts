// The shapes of workgroups, and how rows are dealt out to them. They were tuned on an H200, and depend on no device.

import { type RowLayout, rowCount } from './layout.js';
import { entriesOf } from './program.js';
import { isPacked, type View } from './view.js';

/** The shape of a workgroup. */
export interface Tile {
  readonly threads: number;
  /** The vectors that a thread has in flight, and holds in registers. */
  readonly loads: number;
}

/** For each kind of work, tiles by rising capacity. A row gets the first that holds it, or chunks of the first. */
const TILES: Readonly<Record<'wide' | 'narrow' | 'summing', readonly Tile[]>> = {
  wide: [
    { threads: 128, loads: 4 },
    { threads: 256, loads: 4 },
    { threads: 256, loads: 8 },
  ],
  narrow: [{ threads: 256, loads: 4 }],
  // Column sums and the next row take registers too.
  summing: [
    { threads: 256, loads: 2 },
    { threads: 256, loads: 4 },
  ],
};

/** For rows of so few vectors that most of another tile's loads would be for nothing. */
const SHORT = { vectors: 2, tile: { threads: 256, loads: 1 } };

export const WRITE_TILES: Readonly<Record<'wide' | 'narrow', Tile>> = {
  wide: { threads: 128, loads: 2 },
  narrow: { threads: 128, loads: 4 },
};

/** Strided rows that a workgroup reads side by side: enough for whole sectors or, if it must chunk, whole lines. */
const ADJACENT_ROWS = { whole: 8, chunked: 32 };

/**
 * Each team stores its column sums, so there should be few: workgroups times loads enough to fill a GPU once, and
 * several rows to a team.
 */
const SUMMING = { groupLoads: 1024, minTurns: 4 };

/** How one launch covers a layout. */
export interface Plan {
  readonly tile: Tile;
  /** The threads in a team, and the teams in a workgroup. */
  readonly lanes: number;
  readonly teams: number;
  /** The sets of `teams` rows. */
  readonly batches: number;
  /** The pieces that a row is cut into. */
  readonly chunks: number;
  /** One workgroup for each batch and chunk, or fewer if they take batches in turn to sum columns. */
  readonly groups: number;
}

export function planRows(layout: RowLayout, { program, access, width }: View): Plan {
  const hasSums = entriesOf(program.columnSums).length > 0;
  // Where two rows' results share a word, their teams must share a workgroup.
  const bundle = entriesOf(program.reduce?.results).some(([, { type }]) => isPacked(type)) ? 2 : 1;
  const vectors = Math.max(1, Math.ceil(layout.length / width));
  const tiles =
    vectors <= SHORT.vectors ? [SHORT.tile] : TILES[hasSums ? 'summing' : access === 'wide' ? 'wide' : 'narrow'];
  const mostLanes = ({ threads }: Tile, adjacent: number): number =>
    Math.floor(threads / Math.max(Math.min(layout.inner, adjacent), bundle));
  const whole = tiles.find((tile) => vectors <= tile.loads * mostLanes(tile, ADJACENT_ROWS.whole));
  const tile = whole ?? tiles[0];
  const lanes = whole ? Math.ceil(vectors / tile.loads) : mostLanes(tile, ADJACENT_ROWS.chunked);
  const teams = bundle * Math.floor(tile.threads / (lanes * bundle));
  const batches = Math.ceil(rowCount(layout) / teams);
  const chunks = Math.ceil(vectors / (lanes * tile.loads));
  const groups = hasSums
    ? Math.min(SUMMING.groupLoads / tile.loads, Math.ceil(batches / SUMMING.minTurns))
    : batches * chunks;
  return { tile, lanes, teams, batches, chunks, groups };
}
