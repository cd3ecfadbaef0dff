import { checkInteger, checkOptions } from '@wgops/core/internal';
import { checkMask, type Mask, type MaskPlane, planeIndex } from './mask.js';
import { BOUNDS_PER_TILE, tileBounds } from './tile-bounds.js';

/** What a kernel does with a tile: never visits it, tests each element against the mask, or tests none. */
export type TileKind = 'skipped' | 'masked' | 'unmasked';

/** The size of a tile. */
export interface TileOptions {
  /** Query rows in a tile; 128 by default. */
  readonly tileRows?: number;
  /** Keys in a tile; 128 by default. */
  readonly tileKeys?: number;
}

/** The kind of every tile of a mask, held in memory linear in the number of key tiles. */
export interface TileMap {
  /** Query rows in a tile. */
  readonly tileRows: number;
  /** Keys in a tile. */
  readonly tileKeys: number;
  /** Tiles down the score matrix. */
  readonly rowTiles: number;
  /** Tiles across the score matrix. */
  readonly keyTiles: number;
  /** The number of tiles of each kind, over all batch items and heads. */
  readonly counts: Readonly<Record<TileKind, number>>;
  /** The share of the tiles that is skipped, from 0 to 1. */
  readonly skippedShare: number;
  /** The kind of one tile. */
  kind(rowTile: number, keyTile: number, plane?: MaskPlane): TileKind;
  /**
   * What the rule is applied to, in a new array of shape `[batch, heads, keyTiles, 8]`: over each tile's keys, the
   * `minStart, maxStart, minEnd, maxEnd` of the canonical form's first interval, then of its second.
   */
  bounds(): Int32Array;
}

const DEFAULT_TILE = 128;

/**
 * Turns each interval's four bounds into two runs of row tiles: those it covers, then those it touches.
 * An empty run is `(rowTiles, 0)`.
 */
function boundsToRuns(bounds: Int32Array, queryLength: number, tileRows: number): Int32Array {
  const rowTiles = Math.ceil(queryLength / tileRows);
  // The last tile ends at queryLength, even if that is short of a whole tile.
  const tilesEndingBy = (row: number): number => (row >= queryLength ? rowTiles : Math.floor(row / tileRows));
  const runs = new Int32Array(bounds.length);
  const setRun = (at: number, start: number, end: number): void => {
    runs[at] = start < end ? start : rowTiles;
    runs[at + 1] = start < end ? end : 0;
  };
  for (let at = 0; at < bounds.length; at += 4) {
    setRun(at, Math.ceil(bounds[at + 1] / tileRows), tilesEndingBy(bounds[at + 2]));
    setRun(at + 2, tilesEndingBy(bounds[at]), Math.ceil(bounds[at + 3] / tileRows));
  }
  return runs;
}

/** Offsets, within a key tile's runs, of the first interval's. The second interval's follow four later. */
const COVERED = 0;
const TOUCHED = 2;

function unionSize(runs: Int32Array, at: number): number {
  const overlap = Math.min(runs[at + 1], runs[at + 5]) - Math.max(runs[at], runs[at + 4]);
  return Math.max(runs[at + 1] - runs[at], 0) + Math.max(runs[at + 5] - runs[at + 4], 0) - Math.max(overlap, 0);
}

function unionHas(runs: Int32Array, at: number, tile: number): boolean {
  return (runs[at] <= tile && tile < runs[at + 1]) || (runs[at + 4] <= tile && tile < runs[at + 5]);
}

/**
 * Classifies the tiles of a mask by the rule that the attention kernels use, in time linear in the number of keys.
 * The rule is conservative: a `masked` tile may turn out wholly hidden or wholly visible.
 */
export function classifyTiles(mask: Mask, options: TileOptions = {}): TileMap {
  checkMask('classifyTiles', 'mask', mask);
  checkOptions('classifyTiles', options, ['tileRows', 'tileKeys']);
  const { tileRows = DEFAULT_TILE, tileKeys = DEFAULT_TILE } = options;
  checkInteger('classifyTiles', 'tileRows', tileRows, 1);
  checkInteger('classifyTiles', 'tileKeys', tileKeys, 1);
  const rowTiles = Math.ceil(mask.queryLength / tileRows);
  const keyTiles = Math.ceil(mask.keyLength / tileKeys);
  const bounds = tileBounds(mask, tileKeys);
  const runs = boundsToRuns(bounds, mask.queryLength, tileRows);

  let skipped = 0;
  let touched = 0;
  for (let at = 0; at < runs.length; at += BOUNDS_PER_TILE) {
    skipped += unionSize(runs, at + COVERED);
    touched += unionSize(runs, at + TOUCHED);
  }
  const total = mask.batch * mask.heads * rowTiles * keyTiles;

  return {
    tileRows,
    tileKeys,
    rowTiles,
    keyTiles,
    counts: { skipped, masked: touched - skipped, unmasked: total - touched },
    skippedShare: total === 0 ? 0 : skipped / total,
    kind(rowTile: number, keyTile: number, plane: MaskPlane = {}): TileKind {
      checkInteger('TileMap.kind', 'rowTile', rowTile, 0, rowTiles - 1);
      checkInteger('TileMap.kind', 'keyTile', keyTile, 0, keyTiles - 1);
      const at = (planeIndex('TileMap.kind', mask, plane) * keyTiles + keyTile) * BOUNDS_PER_TILE;
      if (unionHas(runs, at + COVERED, rowTile)) return 'skipped';
      return unionHas(runs, at + TOUCHED, rowTile) ? 'masked' : 'unmasked';
    },
    bounds: () => bounds.slice(),
  };
}
