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
  // Fewer loads, since the column sums and the prefetched row take registers too.
  summing: [
    { threads: 256, loads: 2 },
    { threads: 256, loads: 4 },
  ],
};

/** For rows so short that most of a larger tile's loads would be past their end. */
const SHORT = { vectors: 2, tile: { threads: 256, loads: 1 } };

export const WRITE_TILES: Readonly<Record<'wide' | 'narrow', Tile>> = {
  wide: { threads: 128, loads: 2 },
  narrow: { threads: 128, loads: 4 },
};

/** Strided rows that a workgroup reads side by side: a 32-byte sector of f32, or a cache line if rows are chunked. */
const ADJACENT_ROWS = { whole: 8, chunked: 32 };

/**
 * Each workgroup writes partial column sums, so there should be few: `groupLoads / tile.loads` fill a large GPU once,
 * and each runs at least `minIterations`.
 */
const SUMMING = { groupLoads: 1024, minIterations: 4 };

/** How one launch covers a layout. */
export interface Plan {
  readonly tile: Tile;
  readonly threadsPerRow: number;
  readonly rowsPerGroup: number;
  /** The blocks of `rowsPerGroup` rows. */
  readonly rowBlocks: number;
  /** The pieces that a row is cut into. */
  readonly chunks: number;
  /** One workgroup for each row block and chunk, or fewer if they are persistent. */
  readonly groups: number;
}

export function planRows(layout: RowLayout, { program, access, width }: View): Plan {
  const hasSums = entriesOf(program.columnSums).length > 0;
  // Two rows whose results share a word must be in one workgroup.
  const bundle = entriesOf(program.reduce?.results).some(([, { type }]) => isPacked(type)) ? 2 : 1;
  const vectors = Math.max(1, Math.ceil(layout.length / width));
  const tiles =
    vectors <= SHORT.vectors ? [SHORT.tile] : TILES[hasSums ? 'summing' : access === 'wide' ? 'wide' : 'narrow'];
  const maxThreadsPerRow = ({ threads }: Tile, adjacent: number): number =>
    Math.floor(threads / Math.max(Math.min(layout.inner, adjacent), bundle));
  const whole = tiles.find((tile) => vectors <= tile.loads * maxThreadsPerRow(tile, ADJACENT_ROWS.whole));
  const tile = whole ?? tiles[0];
  const threadsPerRow = whole ? Math.ceil(vectors / tile.loads) : maxThreadsPerRow(tile, ADJACENT_ROWS.chunked);
  const rowsPerGroup = bundle * Math.floor(tile.threads / (threadsPerRow * bundle));
  const rowBlocks = Math.ceil(rowCount(layout) / rowsPerGroup);
  const chunks = Math.ceil(vectors / (threadsPerRow * tile.loads));
  const groups = hasSums
    ? Math.min(SUMMING.groupLoads / tile.loads, Math.ceil(rowBlocks / SUMMING.minIterations))
    : rowBlocks * chunks;
  return { tile, threadsPerRow, rowsPerGroup, rowBlocks, chunks, groups };
}
