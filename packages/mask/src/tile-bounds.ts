import { type Mask, readCanonical } from './mask.js';

/** Values for each key tile: `minStart, maxStart, minEnd, maxEnd` of the first interval, then of the second. */
export const BOUNDS_PER_TILE = 8;

/** Keys canonicalised at a time, at least: a block stays in cache, where the whole canonical form would not. */
const BLOCK_KEYS = 1024;

function boundInterval(block: Int32Array, from: number, to: number, bounds: Int32Array, at: number): void {
  let minStart = block[from];
  let maxStart = minStart;
  let minEnd = block[from + 1];
  let maxEnd = minEnd;
  for (let index = from + 4; index < to; index += 4) {
    const start = block[index];
    const end = block[index + 1];
    if (start < minStart) minStart = start;
    if (start > maxStart) maxStart = start;
    if (end < minEnd) minEnd = end;
    if (end > maxEnd) maxEnd = end;
  }
  bounds[at] = minStart;
  bounds[at + 1] = maxStart;
  bounds[at + 2] = minEnd;
  bounds[at + 3] = maxEnd;
}

/** The extremes of the canonical form over each tile of `tileKeys` keys: `[batch, heads, keyTiles, 8]`. */
export function tileBounds(mask: Mask, tileKeys: number): Int32Array {
  const { keyLength } = mask;
  const planes = mask.batch * mask.heads;
  const bounds = new Int32Array(planes * Math.ceil(keyLength / tileKeys) * BOUNDS_PER_TILE);
  const blockKeys = Math.ceil(BLOCK_KEYS / tileKeys) * tileKeys;
  const buffer = new Int32Array(4 * Math.min(blockKeys, keyLength));
  let at = 0;
  for (let plane = 0; plane < planes; plane++) {
    for (let key = 0; key < keyLength; key += blockKeys) {
      const block = readCanonical(mask, plane * keyLength + key, buffer.subarray(0, 4 * (keyLength - key)));
      for (let from = 0; from < block.length; from += 4 * tileKeys, at += BOUNDS_PER_TILE) {
        const to = Math.min(from + 4 * tileKeys, block.length);
        boundInterval(block, from, to, bounds, at);
        boundInterval(block, from + 2, to, bounds, at + 4);
      }
    }
  }
  return bounds;
}
