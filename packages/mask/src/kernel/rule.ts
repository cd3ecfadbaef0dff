/** Tile kinds as kernels and tensors number them. */
export const TILE_KINDS = { skipped: 0, masked: 1, unmasked: 2 } as const;

/**
 * Declares `tileKind(first, second, rowStart, rowEnd) -> u32`. The first two arguments are a key tile's bounds on
 * each interval, and `rowEnd` is at most the query length.
 */
export const TILE_KIND_FUNCTION: string = `
  fn tileKind(first: vec4i, second: vec4i, rowStart: i32, rowEnd: i32) -> u32 {
    let covered = (first.y <= rowStart && rowEnd <= first.z) || (second.y <= rowStart && rowEnd <= second.z);
    let touched = (first.x < rowEnd && rowStart < first.w) || (second.x < rowEnd && rowStart < second.w);
    return select(select(2u, 1u, touched), 0u, covered);
  }`;

/** `TILE_KIND_FUNCTION` for CPU kernels. `tile` counts the key tiles of all batch items and heads. */
export function tileKind(bounds: ArrayLike<number>, tile: number, rowStart: number, rowEnd: number): number {
  const covers = (at: number): boolean => bounds[at + 1] <= rowStart && rowEnd <= bounds[at + 2];
  const touches = (at: number): boolean => bounds[at] < rowEnd && rowStart < bounds[at + 3];
  if (covers(8 * tile) || covers(8 * tile + 4)) return TILE_KINDS.skipped;
  return touches(8 * tile) || touches(8 * tile + 4) ? TILE_KINDS.masked : TILE_KINDS.unmasked;
}
