// The shapes of workgroups, and how rows are dealt out to them. None of it depends on the device.
import type { Access } from './access.js';
import { type Layout, rowCount } from './layout.js';

/** The shape of a workgroup that writes outputs. */
export interface WriteTile {
  readonly threads: number;
  /** The vectors that a thread has in flight, and holds in registers. */
  readonly loads: number;
}

/** The shape of a workgroup that reduces. */
export interface Tile extends WriteTile {
  /** The summaries that a thread merges between two barriers. */
  readonly radix: number;
  /** If set, at most this many workgroups run, and each takes rows in turn. */
  readonly groups?: number;
  readonly prefetch?: boolean;
}

type Tiles = readonly Tile[];

/** For each kind of work, tiles by rising capacity. A row gets the first that holds it, or chunks of the first. */
export const TILES: Record<'wide' | 'narrow' | 'summing', Tiles> = {
  wide: [
    { threads: 128, loads: 4, radix: 8 },
    { threads: 256, loads: 4, radix: 8 },
    { threads: 256, loads: 8, radix: 8 },
  ],
  narrow: [{ threads: 256, loads: 4, radix: 8 }],
  summing: [
    { threads: 256, loads: 2, radix: 8, groups: 512, prefetch: true },
    { threads: 256, loads: 4, radix: 8, groups: 256, prefetch: true },
  ],
};

export const WRITE_TILES: Record<'wide' | 'narrow', WriteTile> = {
  wide: { threads: 128, loads: 2 },
  narrow: { threads: 128, loads: 4 },
};

/** Strided rows that a workgroup reads side by side: enough for whole sectors, or if it must chunk, whole lines. */
export const ADJACENT_ROWS = { whole: 8, chunked: 32 };

/** Fewer rows than this to a team, and its column sums would be more to store than its outputs. */
const MIN_TURNS = 4;

/** What the choice of a tile depends on, beside the layout. */
export interface Demand {
  readonly access: Access;
  readonly width: number;
  readonly hasColumnSums: boolean;
  /** Whether two rows' results share a word, so that a workgroup needs an even number of teams. */
  readonly pairsRows: boolean;
}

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
  /** The workgroups for each chunk, if they also write outputs. Otherwise there is one for each batch. */
  readonly groups: number;
}

export function planRows(layout: Layout, { access, width, hasColumnSums, pairsRows }: Demand): Plan {
  const tiles = TILES[hasColumnSums ? 'summing' : access === 'wide' ? 'wide' : 'narrow'];
  const vectors = Math.max(1, Math.ceil(layout.length / width));
  const mostLanes = ({ threads }: Tile, adjacent: number): number =>
    Math.floor(threads / Math.max(Math.min(layout.inner, adjacent), pairsRows ? 2 : 1));
  const whole = tiles.find((tile) => vectors <= tile.loads * mostLanes(tile, ADJACENT_ROWS.whole));
  const tile = whole ?? tiles[0];
  const lanes = whole ? Math.ceil(vectors / tile.loads) : mostLanes(tile, ADJACENT_ROWS.chunked);
  const room = Math.floor(tile.threads / lanes);
  const teams = pairsRows ? room - (room % 2) : room;
  const batches = Math.ceil(rowCount(layout) / teams);
  const groups = tile.groups ? Math.min(tile.groups, Math.ceil(batches / MIN_TURNS)) : batches;
  return { tile, lanes, teams, batches, chunks: Math.ceil(vectors / (lanes * tile.loads)), groups };
}
