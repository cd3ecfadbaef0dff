// The matrix variant scales its operands into f16 and bounds its errors, and for both it must know how large its data is.
// `ranges` is `[B, Hkv, operands, measures]`: maxima over the rows of each batch item and key head. Magnitudes order as
// their bits do, so an integer maximum finds them exactly, and the same on every run.
//
// Tiles that no sweep visits are left out. Padding may hold anything, and one huge value there would send every row to
// the exact kernel.
import type { Context, FloatDType, Tensor } from '@wgops/core';
import { unroll, vec4Type } from '@wgops/core/internal';
import { defineShader, dispatch, FLOAT_FUNCTIONS, quadFunctions, reads, wgsl, writes } from '@wgops/core/kernel';
import { LINE_HEADER, type PlanLayout, type Side } from '../plan/layout.js';
import { LOCATE_TILE, ROW_THREADS, ROW_UNIFORMS, reduceRows, rowDeclarations, rowUniforms } from './row-reduction.js';
import type { Operand } from './sweep/roles.js';

const OPERANDS: readonly Operand[] = ['q', 'k', 'v', 'dOut'];
/**
 * A row's greatest magnitude; its L1 norm; for `dOut` the magnitude of its delta; and the complement of its norm's bits,
 * whose maximum gives the least norm but zero.
 */
const MEASURES = ['most', 'norm', 'dot', 'leastNorm'] as const;
export const RANGES_PER_HEAD: number = OPERANDS.length * MEASURES.length;

export function rangeSlot(operand: Operand, measure: (typeof MEASURES)[number] = 'most'): number {
  return OPERANDS.indexOf(operand) * MEASURES.length + MEASURES.indexOf(measure);
}

/** What tells which tiles count towards a range. */
export interface Visits {
  readonly plan: Tensor;
  readonly layout: PlanLayout;
  readonly keyHeads: number;
}

export const VISIT_UNIFORMS = {
  keyHeads: 'u32',
  planBatch: 'u32',
  planHeads: 'u32',
  lines: 'u32',
  slots: 'u32',
} as const;

export function visitUniforms({ layout, keyHeads }: Visits, side: Side): Record<keyof typeof VISIT_UNIFORMS, number> {
  const { lines, slots } = layout[side];
  return { keyHeads, planBatch: layout.batch, planHeads: layout.heads, lines, slots };
}

/** Declares `isVisited` and `widenRanges`, for a row reduction with `VISIT_UNIFORMS`, `plan` and `ranges`. */
export const RANGE_DECLARATIONS: string = /* @__PURE__ */ wgsl`
  var<workgroup> tileRanges: array<atomic<u32>, ${MEASURES.length}>;
  fn keyHeadOf(head: u32) -> u32 {
    return head / (params.heads / params.keyHeads);
  }
  // Whether any query head of this head's group visits the tile.
  fn isVisited(batch: u32, head: u32, tile: u32) -> bool {
    let first = batch % params.planBatch * params.planHeads + keyHeadOf(head) * params.planHeads / params.keyHeads;
    for (var slice = first; slice < first + max(params.planHeads / params.keyHeads, 1u); slice++) {
      if (plan[params.lines + (slice * params.tiles + tile) * (${LINE_HEADER}u + params.slots)] > 0u) { return true; }
    }
    return false;
  }
  // A collective. It reduces within the workgroup first, since few threads can widen a range in storage at a time.
  fn widenRanges(thread: u32, batch: u32, head: u32, slot: u32, row: Terms) {
    // A NaN or an infinity spoils its own rows, and must not spoil the scale of the others.
    let own = bitcast<vec3u>(vec3f(row.most, finiteOrZero(row.norm), finiteOrZero(row.dot)));
    let measures = vec4u(own, select(~own.y, 0u, own.y == 0u));
    ${unroll(MEASURES.length, (at) => `if (measures[${at}] > 0u) { atomicMax(&tileRanges[${at}], measures[${at}]); }`)}
    workgroupBarrier();
    if (thread < ${MEASURES.length}u) {
      let at = (batch * params.keyHeads + keyHeadOf(head)) * ${RANGES_PER_HEAD}u + slot + thread;
      let bits = atomicLoad(&tileRanges[thread]);
      if (bits > atomicLoad(&ranges[at])) { atomicMax(&ranges[at], bits); }
    }
  }`;

const measureShader = /* @__PURE__ */ defineShader('measureRanges', (dtype: FloatDType) => ({
  bindings: { x: reads(vec4Type(dtype)), plan: reads('u32'), ranges: writes('atomic<u32>') },
  uniforms: { ...ROW_UNIFORMS, ...VISIT_UNIFORMS, slot: 'u32' },
  threads: ROW_THREADS,
  declarations: wgsl`
    ${[FLOAT_FUNCTIONS, quadFunctions(dtype), rowDeclarations(false), RANGE_DECLARATIONS]}
    fn addQuad(terms: Terms, index: u32) -> Terms {
      return addTerms(terms, 0.0, unpackQuad(x[index]));
    }`,
  main: wgsl`
    ${LOCATE_TILE}
    if (!isVisited(batch, head, tile)) { return; }
    ${reduceRows(false)}
    widenRanges(thread, batch, head, params.slot, row);`,
}));

/** New ranges, with those of `q`, `k` and `v` filled in. `rowStats` adds those of `dOut`. */
export function measureRanges(context: Context, visits: Visits, operands: Record<'q' | 'k' | 'v', Tensor>): Tensor {
  const [batch] = operands.q.shape;
  const ranges = context.zeros([batch, visits.keyHeads, RANGES_PER_HEAD], 'u32');
  for (const name of ['q', 'k', 'v'] as const) {
    const x = operands[name];
    const rows = rowUniforms(x.shape);
    dispatch(context, measureShader(x.dtype as FloatDType), {
      bindings: { x, plan: visits.plan, ranges },
      uniforms: { slot: rangeSlot(name), ...rows, ...visitUniforms(visits, name === 'q' ? 'query' : 'key') },
      groups: batch * rows.tiles * rows.heads,
    });
  }
  return ranges;
}
