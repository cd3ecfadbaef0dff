import type { Mask } from '@wgops/mask';

/** `items` in consecutive groups of `size`; the last may be smaller. */
export function pieces<T>(items: readonly T[], size: number): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, at) => items.slice(at * size, (at + 1) * size));
}

/** Each chunk's score, by testing every key of every tile. */
export function countTiles(mask: Mask, sizes: { chunkSize: number; tileRows?: number; tileKeys?: number }): number[] {
  const { chunkSize, tileRows = Math.min(128, chunkSize), tileKeys = Math.min(128, chunkSize) } = sizes;
  const records = pieces([...mask.canonical()], 4);
  const keyTiles = pieces(records, mask.keyLength || 1).flatMap((plane) => pieces(plane, tileKeys));
  const isSkipped = (rows: number[], keys: number[][]): boolean =>
    [0, 2].some((slot) => keys.every((record) => record[slot] <= rows[0] && rows[rows.length - 1] < record[slot + 1]));
  return pieces([...new Array(mask.queryLength).keys()], chunkSize).map(
    (chunk) => pieces(chunk, tileRows).flatMap((rows) => keyTiles.filter((keys) => !isSkipped(rows, keys))).length,
  );
}
