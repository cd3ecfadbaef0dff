// The matrix variant needs to know how large its data is. `ranges` is `[B, Hkv, 8]`, the largest finite magnitudes
// for each batch item and key head. Magnitudes order as their bits do, so an integer maximum finds them exactly, and
// the same on every run. Tiles that no sweep visits are left out: padding may hold anything, and one huge value there
// would scale all the real ones down to zero.
import type { Context, FloatDType, Tensor } from '@wgops/core';
import {
  defineShader,
  dispatch,
  FLOAT_FUNCTIONS,
  quadFunctions,
  quadType,
  reads,
  wgsl,
  workgroupReduce,
  writes,
} from '@wgops/core/kernel';
import { LINE_HEADER, type PlanLayout, type Side, TILE } from '../plan/layout.js';

/** `dOutSum` is the largest sum of magnitudes along one row of `dOut`. */
export const RANGE_SLOTS = { q: 0, k: 1, v: 2, dOut: 3, dOutSum: 4, delta: 5 } as const;

/** Declares `magnitudes` and `widenRange`. A NaN or an infinity spoils its own rows, and must not spoil the scale. */
export const RANGE_FUNCTIONS: string = `
  fn magnitudes(values: vec4f) -> vec4f {
    let bits = bitcast<vec4u>(values) & vec4u(0x7fffffffu);
    return bitcast<vec4f>(select(bits, vec4u(), bits >= vec4u(0x7f800000u)));
  }
  fn widenRange(plane: u32, slot: u32, values: vec4f) {
    let bits = bitcast<u32>(max(max(values.x, values.y), max(values.z, values.w)));
    if (bits > atomicLoad(&ranges[8u * plane + slot])) { atomicMax(&ranges[8u * plane + slot], bits); }
  }`;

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
  tiles: 'u32',
  lines: 'u32',
  slots: 'u32',
} as const;

export function visitUniforms({ layout, keyHeads }: Visits, side: Side): Record<keyof typeof VISIT_UNIFORMS, number> {
  const { tiles, lines, slots } = layout[side];
  return { keyHeads, planBatch: layout.batch, planHeads: layout.heads, tiles, lines, slots };
}

/** Declares `isVisited(plane, tile)`, for any query head of a plane of `ranges`. Needs `VISIT_UNIFORMS` and `plan`. */
export const IS_VISITED: string = `
  fn isVisited(plane: u32, tile: u32) -> bool {
    let item = plane / params.keyHeads % params.planBatch;
    let first = item * params.planHeads + plane % params.keyHeads * params.planHeads / params.keyHeads;
    for (var slice = first; slice < first + max(params.planHeads / params.keyHeads, 1u); slice++) {
      if (plan[params.lines + (slice * params.tiles + tile) * (${LINE_HEADER}u + params.slots)] > 0u) { return true; }
    }
    return false;
  }`;

const THREADS = 128;
const QUADS_PER_GROUP = 16 * THREADS;

/** Each workgroup reads a stretch of one tile of one plane, whose quads are `run` long in each token. */
const measureShader = /* @__PURE__ */ defineShader('measureRange', (dtype: FloatDType) => ({
  bindings: { x: reads(quadType(dtype)), plan: reads('u32'), ranges: writes('atomic<u32>') },
  uniforms: { ...VISIT_UNIFORMS, tokens: 'u32', run: 'u32', stretches: 'u32', slot: 'u32' },
  threads: THREADS,
  declarations: [
    FLOAT_FUNCTIONS,
    quadFunctions(dtype),
    RANGE_FUNCTIONS,
    IS_VISITED,
    workgroupReduce('greatest', 'vec4f', THREADS, 'max(a, b)'),
  ],
  main: wgsl`
    let keyHead = group % params.keyHeads;
    let stretch = group / params.keyHeads;
    let tile = stretch / params.stretches % params.tiles;
    let batch = stretch / params.stretches / params.tiles;
    let plane = batch * params.keyHeads + keyHead;
    if (!isVisited(plane, tile)) { return; }
    let first = tile * ${TILE}u * params.run + stretch % params.stretches * ${QUADS_PER_GROUP}u + thread;
    let last = min((tile + 1u) * ${TILE}u, params.tokens) * params.run - 1u;
    var most = vec4f();
    for (var turn = 0u; turn < ${QUADS_PER_GROUP / THREADS}u; turn++) {
      let quad = min(first + turn * ${THREADS}u, last);
      let token = batch * params.tokens + quad / params.run;
      most = max(most, magnitudes(unpackQuad(x[(token * params.keyHeads + keyHead) * params.run + quad % params.run])));
    }
    most = greatest(thread, most);
    if (thread == 0u) { widenRange(plane, params.slot, most); }`,
}));

/** New ranges, with those of the given operands filled in. */
export function measureRanges(
  context: Context,
  visits: Visits,
  operands: Partial<Record<'q' | 'k' | 'v', Tensor>>,
): Tensor {
  const { plan, keyHeads } = visits;
  const entries = Object.entries(operands) as ['q' | 'k' | 'v', Tensor][];
  const batch = entries[0][1].shape[0];
  const ranges = context.zeros([batch, keyHeads, 8], 'u32');
  for (const [name, x] of entries) {
    const [, tokens, heads, width] = x.shape;
    const run = ((heads / keyHeads) * width) / 4;
    const stretches = Math.ceil((Math.min(tokens, TILE) * run) / QUADS_PER_GROUP);
    const side = visitUniforms(visits, name === 'q' ? 'query' : 'key');
    dispatch(context, measureShader(x.dtype as FloatDType), {
      bindings: { x, plan, ranges },
      uniforms: { ...side, tokens, run, stretches, slot: RANGE_SLOTS[name] },
      groups: batch * side.tiles * stretches * keyHeads,
    });
  }
  return ranges;
}
