// The matrix variant scales its operands into f16 and bounds its errors, and for both it must know how large its data is.
// `magnitudes` is `[B, Hkv, operands, measures]`: maxima over the rows of each batch item and key head. Positive floats order
// as their bits do, so an integer maximum finds them exactly, and the same on every run.
//
// Tiles that no kernel visits are left out. Padding may hold anything, and one huge value there would send every row to
// the exact kernel.
import type { Context, FloatDType, Tensor } from '@wgops/core';
import { unroll, vec4Type } from '@wgops/core/internal';
import { defineShader, dispatch, FLOAT_FUNCTIONS, quadFunctions, reads, wgsl, writes } from '@wgops/core/kernel';
import { LIST_HEADER, NO_EXTRAS, type PlanLayout, type Side } from '../plan/layout.js';
import { storedToken } from './common/block-list.js';
import type { Operand } from './common/passes.js';
import { LOCATE_TILE, ROW_THREADS, ROW_UNIFORMS, reduceRows, rowDeclarations, rowUniforms } from './row-reduction.js';

const OPERANDS: readonly Operand[] = ['q', 'k', 'v', 'dOut'];
/**
 * A row's greatest absolute value; its L1 norm; for `dOut` the magnitude of its delta; and the complement of its norm's bits,
 * whose maximum gives the least norm but zero.
 */
const MEASURES = ['amax', 'norm', 'delta', 'leastNorm'] as const;
export const MAGNITUDES_PER_HEAD: number = OPERANDS.length * MEASURES.length;

export function magnitudeSlot(operand: Operand, measure: (typeof MEASURES)[number] = 'amax'): number {
  return OPERANDS.indexOf(operand) * MEASURES.length + MEASURES.indexOf(measure);
}

/** What tells which tiles count towards the magnitudes. */
export interface Visits {
  readonly plan: Tensor;
  readonly layout: PlanLayout;
  readonly keyHeads: number;
}

export const VISIT_UNIFORMS = {
  keyHeads: 'u32',
  planBatch: 'u32',
  planHeads: 'u32',
  lists: 'u32',
  slots: 'u32',
} as const;

export function visitUniforms({ layout, keyHeads }: Visits, side: Side): Record<keyof typeof VISIT_UNIFORMS, number> {
  const { lists, slots } = layout[side];
  return { keyHeads, planBatch: layout.batch, planHeads: layout.heads, lists, slots };
}

/** Declares `isVisited` and `raiseMagnitudes`, for a row reduction with `VISIT_UNIFORMS`, `plan` and `magnitudes`. */
export const MAGNITUDE_DECLARATIONS: string = /* @__PURE__ */ wgsl`
  var<workgroup> tileMagnitudes: array<atomic<u32>, ${MEASURES.length}>;
  fn keyHeadOf(head: u32) -> u32 {
    return head / (params.heads / params.keyHeads);
  }
  // Whether any query head of this head's group visits the tile.
  fn isVisited(batch: u32, head: u32, tile: u32) -> bool {
    let first = batch % params.planBatch * params.planHeads + keyHeadOf(head) * params.planHeads / params.keyHeads;
    for (var slice = first; slice < first + max(params.planHeads / params.keyHeads, 1u); slice++) {
      if (plan[params.lists + (slice * params.tiles + tile) * (${LIST_HEADER}u + params.slots)] > 0u) { return true; }
    }
    return false;
  }
  // Every thread must call it. It reduces within the workgroup first, since atomics on one global address serialize.
  fn raiseMagnitudes(thread: u32, batch: u32, head: u32, slot: u32, row: Terms) {
    // A NaN or an infinity spoils its own rows, and must not spoil the scale of the others.
    let own = bitcast<vec3u>(vec3f(row.amax, finiteOrZero(row.norm), finiteOrZero(row.dot)));
    let measures = vec4u(own, select(~own.y, 0u, own.y == 0u));
    ${unroll(MEASURES.length, (at) => `if (measures[${at}] > 0u) { atomicMax(&tileMagnitudes[${at}], measures[${at}]); }`)}
    workgroupBarrier();
    if (thread < ${MEASURES.length}u) {
      let at = (batch * params.keyHeads + keyHeadOf(head)) * ${MAGNITUDES_PER_HEAD}u + slot + thread;
      let bits = atomicLoad(&tileMagnitudes[thread]);
      if (bits > atomicLoad(&magnitudes[at])) { atomicMax(&magnitudes[at], bits); }
    }
  }`;

const measureShader = /* @__PURE__ */ defineShader(
  'measureMagnitudes',
  ({ dtype, isPaged }: { dtype: FloatDType; isPaged: boolean }) => ({
    bindings: { x: reads(vec4Type(dtype)), plan: reads('u32'), magnitudes: writes('atomic<u32>') },
    uniforms: { ...ROW_UNIFORMS, ...VISIT_UNIFORMS, slot: 'u32', pages: 'u32', pageShift: 'u32' },
    threads: ROW_THREADS,
    declarations: wgsl`
    ${[FLOAT_FUNCTIONS, quadFunctions(dtype), rowDeclarations(false), MAGNITUDE_DECLARATIONS, isPaged && storedToken('plan[at]')]}
    fn addVec4(terms: Terms, index: u32) -> Terms {
      return addTerms(terms, 0.0, unpackQuad(x[index]));
    }`,
    main: wgsl`
    ${LOCATE_TILE}
    if (!isVisited(batch, head, tile)) { return; }
    ${reduceRows(false, isPaged)}
    raiseMagnitudes(thread, batch, head, params.slot, row);`,
  }),
);

export function zeroMagnitudes(context: Context, { keyHeads }: Visits, batch: number): Tensor {
  return context.zeros([batch, keyHeads, MAGNITUDES_PER_HEAD], 'u32');
}

/** New magnitudes, with those of `q`, `k` and `v` filled in. `preprocess` adds those of `dOut`. */
export function measureMagnitudes(context: Context, visits: Visits, operands: Record<'q' | 'k' | 'v', Tensor>): Tensor {
  const [batch] = operands.q.shape;
  const magnitudes = zeroMagnitudes(context, visits, batch);
  const { pages, pageShift } = visits.layout.extras ?? NO_EXTRAS;
  for (const name of ['q', 'k', 'v'] as const) {
    const [x, side] = [operands[name], name === 'q' ? 'query' : 'key'] as const;
    const rows = rowUniforms(x.shape.with(1, visits.layout[side].length));
    dispatch(context, measureShader({ dtype: x.dtype as FloatDType, isPaged: side === 'key' && pages > 0 }), {
      bindings: { x, plan: visits.plan, magnitudes },
      uniforms: { slot: magnitudeSlot(name), pages, pageShift, ...rows, ...visitUniforms(visits, side) },
      groups: batch * rows.tiles * rows.heads,
    });
  }
  return magnitudes;
}
