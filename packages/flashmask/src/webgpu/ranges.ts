// The matrix variant needs to know how large its data is. `ranges` is `[B, Hkv, 8]`, the largest finite magnitudes
// for each batch item and key head. Magnitudes order as their bits do, so an integer maximum finds them exactly, and
// the same on every run.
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

const THREADS = 128;
const QUADS_PER_GROUP = 16 * THREADS;

/** Each workgroup reads a stretch of one plane's quads, which are `run` long in each token. */
const measureShader = /* @__PURE__ */ defineShader('measureRange', (dtype: FloatDType) => ({
  bindings: { x: reads(quadType(dtype)), ranges: writes('atomic<u32>') },
  uniforms: { tokens: 'u32', run: 'u32', keyHeads: 'u32', stretches: 'u32', slot: 'u32' },
  threads: THREADS,
  declarations: [
    FLOAT_FUNCTIONS,
    quadFunctions(dtype),
    RANGE_FUNCTIONS,
    workgroupReduce('greatest', 'vec4f', THREADS, 'max(a, b)'),
  ],
  main: wgsl`
    let keyHead = group % params.keyHeads;
    let batch = group / params.keyHeads / params.stretches;
    let first = group / params.keyHeads % params.stretches * ${QUADS_PER_GROUP}u + thread;
    var most = vec4f();
    for (var turn = 0u; turn < ${QUADS_PER_GROUP / THREADS}u; turn++) {
      let quad = min(first + turn * ${THREADS}u, params.tokens * params.run - 1u);
      let token = batch * params.tokens + quad / params.run;
      most = max(most, magnitudes(unpackQuad(x[(token * params.keyHeads + keyHead) * params.run + quad % params.run])));
    }
    most = greatest(thread, most);
    if (thread == 0u) { widenRange(batch * params.keyHeads + keyHead, params.slot, most); }`,
}));

/** New ranges, with those of the given operands filled in. */
export function measureRanges(
  context: Context,
  keyHeads: number,
  operands: Partial<Record<'q' | 'k' | 'v', Tensor>>,
): Tensor {
  const entries = Object.entries(operands) as ['q' | 'k' | 'v', Tensor][];
  const batch = entries[0][1].shape[0];
  const ranges = context.zeros([batch, keyHeads, 8], 'u32');
  for (const [name, x] of entries) {
    const [, tokens, heads, width] = x.shape;
    const run = ((heads / keyHeads) * width) / 4;
    const stretches = Math.ceil((tokens * run) / QUADS_PER_GROUP);
    dispatch(context, measureShader(x.dtype as FloatDType), {
      bindings: { x, ranges },
      uniforms: { tokens, run, keyHeads, stretches, slot: RANGE_SLOTS[name] },
      groups: batch * keyHeads * stretches,
    });
  }
  return ranges;
}
