// Finding segments in `segmentTable`, which holds their offsets, or for a sparse mapping each position's key.
import { wgsl } from '../../wgsl.js';
import type { Mapping } from './plan.js';
import { countBelow } from './search.js';

const FROM_OFFSETS = /* @__PURE__ */ wgsl`
  fn boundsOf(segment: u32) -> vec2u {
    let end = min(segmentTable[segment + 1u], params.positions);
    return vec2u(min(segmentTable[segment], end), end);
  }
  fn segmentHolding(first: u32, end: u32) -> u32 {
    let next = countBelow(first + 1u, 0u, params.segments);
    return select(params.segments, next - 1u, next > 0u && segmentTable[next] >= end);
  }`;

const FROM_KEYS = /* @__PURE__ */ wgsl`
  fn boundsOf(segment: u32) -> vec2u {
    let first = countBelow(segment, 0u, params.positions);
    // Most runs are short, so look ahead in steps that double.
    var reach = 1u;
    while (first + reach < params.positions && segmentTable[first + reach] == segment) { reach *= 2u; }
    return vec2u(first, countBelow(segment + 1u, first, min(first + reach, params.positions)));
  }
  fn segmentHolding(first: u32, end: u32) -> u32 {
    return select(params.segments, segmentTable[first], segmentTable[first] == segmentTable[end - 1u]);
  }`;

/**
 * Declares `boundsOf(segment)`, and `segmentHolding(first, end)`: the segment that holds all of those positions, or a
 * number past the last if none does.
 */
export function boundsFunctions({ sparse }: Mapping): string {
  return wgsl`
    ${countBelow('segmentTable')}
    ${sparse ? FROM_KEYS : FROM_OFFSETS}`;
}
