// Tiles are coarse for short documents and narrow windows. So a block list also gives, for each sub-tile of 32 rows,
// the range of the other side outside which it sees nothing, and a mainloop leaves out the blocks before and after.
//
// A sub-tile of keys has its range exactly, from its records. One of queries would have to look at every key for
// that, so it looks only into the first and the last tile that the bounds do not hide from it.
import { unroll } from '@wgops/core/internal';
import { type Elements, wgsl, workgroupReduce } from '@wgops/core/kernel';
import { TILE_KINDS } from '@wgops/mask/kernel';
import { type PlanLayout, type Side, SUBTILE, SUBTILES, TILE } from './layout.js';
import type { BoundsTree } from './tree.js';

/** A mask's canonical records, and a tree for each plane of their bounds. */
export interface Summary {
  readonly canonical: Elements;
  readonly trees: readonly BoundsTree[];
}

/** The first and the end of the streamed rows. An empty range's first is not before its end. */
export type VisibleRange = [first: number, end: number];

/** The first row from `row` on that a record shows. Its intervals may come in either order. */
function shownFrom(canonical: Elements, key: number, row: number): number {
  const pass = (from: number, at: number): number =>
    canonical[at] <= from && from < canonical[at + 1] ? canonical[at + 1] : from;
  return pass(pass(pass(row, 4 * key), 4 * key + 2), 4 * key);
}

/** The end of the last row before `row` that a record shows. */
function shownUntil(canonical: Elements, key: number, row: number): number {
  const pass = (end: number, at: number): number =>
    canonical[at] < end && end <= canonical[at + 1] ? canonical[at] : end;
  return pass(pass(pass(row, 4 * key), 4 * key + 2), 4 * key);
}

function rangeOfKeys({ canonical }: Summary, { query, key }: PlanLayout, plane: number, start: number): VisibleRange {
  const range: VisibleRange = [query.length, 0];
  for (let at = start; at < Math.min(start + SUBTILE, key.length); at++) {
    range[0] = Math.min(range[0], shownFrom(canonical, plane * key.length + at, 0));
    range[1] = Math.max(range[1], shownUntil(canonical, plane * key.length + at, query.length));
  }
  return range;
}

function rangeOfQueries(
  { canonical, trees }: Summary,
  { query, key }: PlanLayout,
  plane: number,
  start: number,
): VisibleRange {
  const end = Math.min(start + SUBTILE, query.length);
  let [first, last] = [key.tiles * TILE, -1];
  for (let tile = 0, next = 0; start < end && tile < key.tiles; tile = next) {
    next = trees[plane].keyRangeEnd(tile, start, end);
    if (trees[plane].kindOf(tile, start, end) === TILE_KINDS.skipped) continue;
    [first, last] = [Math.min(first, tile * TILE), (next - 1) * TILE];
  }
  if (last < 0) return [first, 0];
  const isSeen = (at: number): boolean => at < key.length && shownFrom(canonical, plane * key.length + at, start) < end;
  const range: VisibleRange = [first, last + TILE];
  while (range[0] < first + TILE && !isSeen(range[0])) range[0]++;
  while (range[1] > last && !isSeen(range[1] - 1)) range[1]--;
  return range;
}

/** The visible range of the sub-tile that begins at row `start` of a side. */
export function visibleRangeOf(
  summary: Summary,
  layout: PlanLayout,
  side: Side,
  plane: number,
  start: number,
): VisibleRange {
  return (side === 'key' ? rangeOfKeys : rangeOfQueries)(summary, layout, plane, start);
}

const SHOWN_FUNCTIONS = `
  fn shownFrom(record: vec4u, row: u32) -> u32 {
    var first = select(row, record.y, record.x <= row && row < record.y);
    first = select(first, record.w, record.z <= first && first < record.w);
    return select(first, record.y, record.x <= first && first < record.y);
  }
  fn shownUntil(record: vec4u, row: u32) -> u32 {
    var end = select(row, record.x, record.x < row && row <= record.y);
    end = select(end, record.z, record.z < end && end <= record.w);
    return select(end, record.x, record.x < end && end <= record.y);
  }`;

function rangesOfKeys(): string {
  return wgsl`
    var visible = Visible(vec4u(params.rows), vec4u());
    for (var subtile = 0u; subtile < ${SUBTILES}u; subtile++) {
      let key = starts[subtile] + thread % ${SUBTILE}u;
      if (key < params.keys) {
        let record = canonical[plane * params.keys + key];
        visible.first[subtile] = shownFrom(record, 0u);
        visible.end[subtile] = shownUntil(record, params.rows);
      }
    }
    return joinVisible(thread, visible);`;
}

function rangesOfQueries(threads: number): string {
  const narrow = (subtile: number): string => wgsl`
    for (var offset = thread; offset < ${TILE}u && tiles.end[${subtile}] > 0u; offset += ${threads}u) {
      let keys = vec2u(tiles.first[${subtile}], tiles.end[${subtile}] - 1u) * ${TILE}u + offset;
      if (isSeen(plane, keys.x, starts[${subtile}], ends[${subtile}])) { visible.first[${subtile}] = min(visible.first[${subtile}], keys.x); }
      if (isSeen(plane, keys.y, starts[${subtile}], ends[${subtile}])) { visible.end[${subtile}] = keys.y + 1u; }
    }`;
  const isVisited = (subtile: number): string =>
    `tileKind(bounds[at], bounds[at + 1u], i32(starts[${subtile}]), i32(ends[${subtile}])) != ${TILE_KINDS.skipped}u,`;
  return wgsl`
    let ends = min(starts + ${SUBTILE}u, vec4u(params.rows));
    var own = Visible(vec4u(params.across), vec4u());
    for (var other = share.x; other < share.y; ) {
      let at = 2u * (plane * params.across + other);
      var next = share.y;
      ${unroll(SUBTILES, (subtile) => `next = min(next, keyRangeEnd(plane, other, starts[${subtile}], ends[${subtile}]));`)}
      let visits = (starts < ends) & vec4(${unroll(SUBTILES, isVisited)});
      own = Visible(select(own.first, min(own.first, vec4u(other)), visits), select(own.end, vec4u(next), visits));
      other = next;
    }
    let tiles = joinVisible(thread, own);
    var visible = Visible(min(tiles.first + 1u, vec4u(params.across)) * ${TILE}u, (max(tiles.end, vec4u(1u)) - 1u) * ${TILE}u);
    ${unroll(SUBTILES, narrow)}
    return joinVisible(thread, visible);`;
}

/**
 * Declares `visibleRangesOf(thread, plane, tile, share)`, which every thread must call, for the ranges of a tile's sub-tiles. `share` is the
 * first and the end of the tiles that the thread looks at. It needs `RANGE_FUNCTIONS`, the binding `canonical`, and the
 * uniforms `rows`, `keys` and `across`.
 */
export function visibleDeclarations(side: Side, threads: number): string {
  return wgsl`
    ${SHOWN_FUNCTIONS}
    struct Visible {
      first: vec4u,
      end: vec4u,
    }
    ${workgroupReduce('joinVisible', 'Visible', threads, 'Visible(min(a.first, b.first), max(a.end, b.end))')}
    fn isSeen(plane: u32, key: u32, start: u32, end: u32) -> bool {
      return key < params.keys && shownFrom(canonical[plane * params.keys + key], start) < end;
    }
    fn visibleRangesOf(thread: u32, plane: u32, tile: u32, share: vec2u) -> Visible {
      let starts = tile * ${TILE}u + vec4u(0u, 1u, 2u, 3u) * ${SUBTILE}u;
      ${side === 'key' ? rangesOfKeys() : rangesOfQueries(threads)}
    }`;
}
