// Finding segments: by their offsets in `segmentStarts`, or by each position's key in `segmentKeys`.
import { wgsl } from '../../wgsl.js';
import { countBelow } from './search.js';

const FROM_OFFSETS = /* @__PURE__ */ wgsl`
  fn boundsOf(segment: u32) -> vec2u {
    let end = min(segmentStarts[segment + 1u], params.positions);
    return vec2u(min(segmentStarts[segment], end), end);
  }
  fn segmentHolding(first: u32, end: u32) -> u32 {
    let next = countBelow(first + 1u, 0u, params.segments);
    return select(params.segments, next - 1u, next > 0u && segmentStarts[next] >= end);
  }`;

const FROM_KEYS = /* @__PURE__ */ wgsl`
  fn boundsOf(segment: u32) -> vec2u {
    let first = countBelow(segment, 0u, params.positions);
    // Most runs are short, so look ahead in steps that double.
    var reach = 1u;
    while (first + reach < params.positions && segmentKeys[first + reach] == segment) { reach *= 2u; }
    return vec2u(first, countBelow(segment + 1u, first, min(first + reach, params.positions)));
  }
  fn segmentHolding(first: u32, end: u32) -> u32 {
    return select(params.segments, segmentKeys[first], segmentKeys[first] == segmentKeys[end - 1u]);
  }`;

export type Table = 'segmentStarts' | 'segmentKeys';

/**
 * Declares `boundsOf(segment)`, and `segmentHolding(first, end)`: the segment that holds all of those positions, or a
 * number past the last if none does.
 */
export function boundsFunctions(table: Table): string {
  return wgsl`
    ${countBelow(table)}
    ${table === 'segmentKeys' ? FROM_KEYS : FROM_OFFSETS}`;
}
