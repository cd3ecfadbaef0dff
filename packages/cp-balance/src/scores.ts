import { checkInteger } from '@wgops/core/internal';
import type { Mask, MaskPlane } from '@wgops/mask';
import { type Chunking, checkChunkCount, chunkCount, range, TILE, tokensIn } from './chunks.js';

/** What a chunk's score counts: the tiles that a kernel visits, or the visible elements. */
export type CostModel = 'tiles' | 'elements';

/** The size of the tiles that are counted. */
export interface TileSizeOptions {
  /** Query rows in a tile; 128 by default, or the chunk size if that is smaller. */
  readonly tileRows?: number;
  /** Keys in a tile; 128 by default, or the chunk size if that is smaller. */
  readonly tileKeys?: number;
}

/** Chunks and the tiles within them. Row tiles start afresh in each chunk. */
export interface Tiling extends Required<TileSizeOptions> {
  /** The number of tokens. */
  readonly length: number;
  /** Tokens in a chunk. Only the last may be short. */
  readonly chunkSize: number;
}

/** Checks the sizes and fills in the defaults. */
export function tilingOf(operator: string, length: number, chunkSize: number, options: TileSizeOptions): Tiling {
  checkInteger(operator, 'chunkSize', chunkSize, 1);
  checkChunkCount(operator, chunkCount({ length, chunkSize }));
  const { tileRows = Math.min(TILE, chunkSize), tileKeys = Math.min(TILE, chunkSize) } = options;
  checkInteger(operator, 'tileRows', tileRows, 1);
  checkInteger(operator, 'tileKeys', tileKeys, 1);
  return { length, chunkSize, tileRows, tileKeys };
}

/** The row tiles of a whole chunk. */
export function rowTilesPerChunk(tiling: Tiling): number {
  return Math.ceil(tokensIn(tiling, 0) / tiling.tileRows);
}

/** Every batch item and head of a mask. */
export function planesOf(mask: Mask): MaskPlane[] {
  return range(mask.batch).flatMap((batch) => range(mask.heads).map((head) => ({ batch, head })));
}

/** Sums, for each chunk, how many of its items (rows, or row tiles) each of many runs covers, in O(1) a run. */
class RunCounter {
  readonly #perChunk: number;
  /** How the number of runs that are open changes within each chunk. */
  readonly #opened: Float64Array;
  /** Items that come before those changes in their chunk, and so must not count. */
  readonly #early: Float64Array;

  constructor(chunks: number, perChunk: number) {
    this.#perChunk = perChunk;
    this.#opened = new Float64Array(chunks + 1);
    this.#early = new Float64Array(chunks + 1);
  }

  add(start: number, end: number, weight: number): void {
    if (start >= end) return;
    this.#step(start, weight);
    this.#step(end, -weight);
  }

  /** The totals. A short last chunk needs no care, since every run has closed by its end. */
  totals(): number[] {
    let open = 0;
    return Array.from(this.#opened.subarray(0, -1), (opened, chunk) => {
      open += opened;
      return open * this.#perChunk - this.#early[chunk];
    });
  }

  #step(item: number, weight: number): void {
    const chunk = Math.floor(item / this.#perChunk);
    this.#opened[chunk] += weight;
    this.#early[chunk] += weight * (item - chunk * this.#perChunk);
  }
}

/** Each chunk's visible elements. */
export function elementScores(mask: Mask, chunking: Chunking): number[] {
  const counter = new RunCounter(chunkCount(chunking), Math.min(chunking.chunkSize, chunking.length));
  for (const plane of planesOf(mask)) mask.forEachVisibleRun((_key, start, end) => counter.add(start, end, 1), plane);
  return counter.totals();
}

/** Each chunk's tiles that are not skipped, from the key tiles' bounds as `TileMap.bounds` lays them out. */
export function tileScores(bounds: Int32Array, tiling: Tiling): number[] {
  const { length, chunkSize, tileRows } = tiling;
  const chunks = chunkCount(tiling);
  if (chunks === 0) return [];
  const perChunk = rowTilesPerChunk(tiling);
  const tilesStartingBefore = (row: number): number =>
    Math.floor(row / chunkSize) * perChunk + Math.ceil((row % chunkSize) / tileRows);
  const rowTiles = tilesStartingBefore(length);
  const tilesEndingBy = (row: number): number =>
    row >= length ? rowTiles : Math.floor(row / chunkSize) * perChunk + Math.floor((row % chunkSize) / tileRows);

  // All tiles, less those that either interval covers, plus those that both do and so were taken off twice.
  const counter = new RunCounter(chunks, perChunk);
  counter.add(0, rowTiles, bounds.length / 8);
  for (let at = 0; at < bounds.length; at += 8) {
    const start0 = tilesStartingBefore(bounds[at + 1]);
    const end0 = tilesEndingBy(bounds[at + 2]);
    const start1 = tilesStartingBefore(bounds[at + 5]);
    const end1 = tilesEndingBy(bounds[at + 6]);
    counter.add(start0, end0, -1);
    counter.add(start1, end1, -1);
    counter.add(Math.max(start0, start1), Math.min(end0, end1), 1);
  }
  return counter.totals();
}
