// Tiles are coarse for short documents and narrow windows. So a line also says, for each strip of its tile, where
// along the other side anything is visible to that strip, and a sweep leaves out the steps before and after.
//
// A strip of keys has its span exactly, from its records. A strip of queries would have to look at every key for
// that, so it looks only into the first and the last tile that the bounds do not hide from it.
import { unroll } from '@wgops/core/internal';
import { type Elements, wgsl, workgroupReduce } from '@wgops/core/kernel';
import { TILE_KINDS } from '@wgops/mask/kernel';
import { type PlanLayout, type Side, STRIP, STRIPS, TILE } from './layout.js';
import type { BoundsTree } from './tree.js';

/** A mask's canonical records, and a tree for each plane of their bounds. */
export interface Summary {
  readonly canonical: Elements;
  readonly trees: readonly BoundsTree[];
}

/** The first and the end of the streamed rows. An empty span's first is not before its end. */
export type Span = [first: number, end: number];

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

function keySpan({ canonical }: Summary, { query, key }: PlanLayout, plane: number, start: number): Span {
  const span: Span = [query.length, 0];
  for (let at = start; at < Math.min(start + STRIP, key.length); at++) {
    span[0] = Math.min(span[0], shownFrom(canonical, plane * key.length + at, 0));
    span[1] = Math.max(span[1], shownUntil(canonical, plane * key.length + at, query.length));
  }
  return span;
}

function querySpan({ canonical, trees }: Summary, { query, key }: PlanLayout, plane: number, start: number): Span {
  const end = Math.min(start + STRIP, query.length);
  let [first, last] = [key.tiles * TILE, -1];
  for (let tile = 0, next = 0; start < end && tile < key.tiles; tile = next) {
    next = trees[plane].keyRangeEnd(tile, start, end);
    if (trees[plane].kindOf(tile, start, end) === TILE_KINDS.skipped) continue;
    [first, last] = [Math.min(first, tile * TILE), (next - 1) * TILE];
  }
  if (last < 0) return [first, 0];
  const isSeen = (at: number): boolean => at < key.length && shownFrom(canonical, plane * key.length + at, start) < end;
  const span: Span = [first, last + TILE];
  while (span[0] < first + TILE && !isSeen(span[0])) span[0]++;
  while (span[1] > last && !isSeen(span[1] - 1)) span[1]--;
  return span;
}

/** The span of the strip that begins at row `start` of a side. */
export function spanOf(summary: Summary, layout: PlanLayout, side: Side, plane: number, start: number): Span {
  return (side === 'key' ? keySpan : querySpan)(summary, layout, plane, start);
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

function keySpans(): string {
  return wgsl`
    var spans = Spans(vec4u(params.rows), vec4u());
    for (var strip = 0u; strip < ${STRIPS}u; strip++) {
      let key = starts[strip] + thread % ${STRIP}u;
      if (key < params.keys) {
        let record = canonical[plane * params.keys + key];
        spans.first[strip] = shownFrom(record, 0u);
        spans.end[strip] = shownUntil(record, params.rows);
      }
    }
    return joinSpans(thread, spans);`;
}

function querySpans(threads: number): string {
  const narrow = (strip: number): string => wgsl`
    for (var offset = thread; offset < ${TILE}u && tiles.end[${strip}] > 0u; offset += ${threads}u) {
      let keys = vec2u(tiles.first[${strip}], tiles.end[${strip}] - 1u) * ${TILE}u + offset;
      if (isSeen(plane, keys.x, starts[${strip}], ends[${strip}])) { spans.first[${strip}] = min(spans.first[${strip}], keys.x); }
      if (isSeen(plane, keys.y, starts[${strip}], ends[${strip}])) { spans.end[${strip}] = keys.y + 1u; }
    }`;
  const isVisited = (strip: number): string =>
    `tileKind(bounds[at], bounds[at + 1u], i32(starts[${strip}]), i32(ends[${strip}])) != ${TILE_KINDS.skipped}u,`;
  return wgsl`
    let ends = min(starts + ${STRIP}u, vec4u(params.rows));
    var own = Spans(vec4u(params.across), vec4u());
    for (var other = share.x; other < share.y; ) {
      let at = 2u * (plane * params.across + other);
      var next = share.y;
      ${unroll(STRIPS, (strip) => `next = min(next, keyRangeEnd(plane, other, starts[${strip}], ends[${strip}]));`)}
      let visits = (starts < ends) & vec4(${unroll(STRIPS, isVisited)});
      own = Spans(select(own.first, min(own.first, vec4u(other)), visits), select(own.end, vec4u(next), visits));
      other = next;
    }
    let tiles = joinSpans(thread, own);
    var spans = Spans(min(tiles.first + 1u, vec4u(params.across)) * ${TILE}u, (max(tiles.end, vec4u(1u)) - 1u) * ${TILE}u);
    ${unroll(STRIPS, narrow)}
    return joinSpans(thread, spans);`;
}

/**
 * Declares `spansOf(thread, plane, tile, share)`, a collective that gives the spans of a tile's strips. `share` is the
 * first and the end of the tiles that the thread looks at. It needs `RANGE_FUNCTIONS`, the binding `canonical`, and the
 * uniforms `rows`, `keys` and `across`.
 */
export function spanDeclarations(side: Side, threads: number): string {
  return wgsl`
    ${SHOWN_FUNCTIONS}
    struct Spans {
      first: vec4u,
      end: vec4u,
    }
    ${workgroupReduce('joinSpans', 'Spans', threads, 'Spans(min(a.first, b.first), max(a.end, b.end))')}
    fn isSeen(plane: u32, key: u32, start: u32, end: u32) -> bool {
      return key < params.keys && shownFrom(canonical[plane * params.keys + key], start) < end;
    }
    fn spansOf(thread: u32, plane: u32, tile: u32, share: vec2u) -> Spans {
      let starts = tile * ${TILE}u + vec4u(0u, 1u, 2u, 3u) * ${STRIP}u;
      ${side === 'key' ? keySpans() : querySpans(threads)}
    }`;
}
