// `stats` is what the backward sweeps need of each query row, in one binding: `[B, Hq, padded Sq / 4, 2, 4]`, holding
// for each quad of rows their lse in base 2, then their `delta = dOut·out − dLse`. Rows that pad the last tile have a
// huge lse, and so a weight of zero, like the rows that saw nothing.
import type { Context, FloatDType, Tensor } from '@wgops/core';
import {
  defineShader,
  dispatch,
  FLOAT_FUNCTIONS,
  quadFunctions,
  quadType,
  reads,
  scratch,
  wgsl,
  workgroupReduce,
  writes,
} from '@wgops/core/kernel';
import { TILE } from '../plan/layout.js';
import { IS_VISITED, RANGE_FUNCTIONS, RANGE_SLOTS, VISIT_UNIFORMS, type Visits, visitUniforms } from './ranges.js';

const THREADS = 128;
/** Threads that share a row, so that each load of theirs covers a whole memory transaction. */
const TEAM = 8;
const MINUS_INFINITY = '0xff800000u';

/** The index of a row's lse in `stats`, as f32. Its delta is four further on. */
const LSE_AT = 'fn lseAt(row: u32) -> u32 { return row / 4u * 8u + row % 4u; }';

interface Config {
  readonly dtype: FloatDType;
  readonly hasLseCotangent: boolean;
  readonly measures: boolean;
}

const statsShader = /* @__PURE__ */ defineShader('attentionStats', ({ dtype, hasLseCotangent, measures }: Config) => ({
  bindings: {
    out: reads(quadType(dtype)),
    dOut: reads(quadType(dtype)),
    lse: reads('u32'),
    dLse: hasLseCotangent && reads('f32'),
    stats: writes('f32'),
    plan: measures && reads('u32'),
    ranges: measures && writes('atomic<u32>'),
  },
  uniforms: { ...VISIT_UNIFORMS, tokens: 'u32', paddedTokens: 'u32', heads: 'u32', quads: 'u32' },
  threads: THREADS,
  declarations: wgsl`
    ${[FLOAT_FUNCTIONS, quadFunctions(dtype), measures && RANGE_FUNCTIONS, measures && IS_VISITED, LSE_AT]}
    // A thread's part of dOut·out, of the sum of |dOut|, and of its greatest.
    var<workgroup> parts: array<vec3f, ${THREADS}>;
    fn join(a: vec3f, b: vec3f) -> vec3f {
      return vec3f(a.xy + b.xy, max(a.z, b.z));
    }`,
  main: wgsl`
    let row = group * ${THREADS / TEAM}u + thread / ${TEAM}u;
    let token = row % params.paddedTokens;
    let plane = row / params.paddedTokens;
    let exists = token < params.tokens;
    let first = ((plane / params.heads * params.tokens + token) * params.heads + plane % params.heads) * params.quads;
    var part = vec3f();
    for (var quad = thread % ${TEAM}u; exists && quad < params.quads; quad += ${TEAM}u) {
      let cotangent = unpackQuad(dOut[first + quad]);
      let size = ${measures ? 'magnitudes(cotangent)' : 'vec4f()'};
      let most = max(max(size.x, size.y), max(size.z, size.w));
      part = join(part, vec3f(dot(cotangent, unpackQuad(out[first + quad])), dot(size, vec4f(1.0)), most));
    }
    parts[thread] = part;
    workgroupBarrier();
    if (thread % ${TEAM}u != 0u) { return; }
    for (var member = 1u; member < ${TEAM}u; member++) { part = join(part, parts[thread + member]); }

    let index = plane * params.tokens + token;
    let isEmpty = !exists || lse[index] == ${MINUS_INFINITY};
    let delta = select(part.x${hasLseCotangent && ' - dLse[index]'}, 0.0, isEmpty);
    let exponent = bitcast<f32>(lse[index]) * ${Math.LOG2E};
    // A huge lse has lost its fraction, and may lie below a score. Raising it keeps that weight from overflowing.
    let margin = select(0.0, abs(exponent) * 0x1p-21f, abs(exponent) > 0x1p21f);
    stats[lseAt(row)] = select(exponent + margin, 1e38, isEmpty);
    stats[lseAt(row) + 4u] = delta;
    ${
      measures &&
      `let keyPlane = plane / (params.heads / params.keyHeads);
      if (!isVisited(keyPlane, token / ${TILE}u)) { return; }
      widenRange(keyPlane, ${RANGE_SLOTS.dOutSum}u, vec4f(part.y));
      widenRange(keyPlane, ${RANGE_SLOTS.dOut}u, vec4f(part.z));
      widenRange(keyPlane, ${RANGE_SLOTS.delta}u, magnitudes(vec4f(delta)));`
    }`,
}));

/** Computes `stats`, and if `ranges` are given adds those of `dOut` and `delta`. */
export function rowStats(
  context: Context,
  visits: Visits,
  tensors: { out: Tensor; dOut: Tensor; lse: Tensor; dLse?: Tensor; ranges?: Tensor },
): Tensor {
  const [batch, tokens, heads, width] = tensors.out.shape;
  const paddedTokens = Math.ceil(tokens / TILE) * TILE;
  const stats = scratch(context, [batch, heads, paddedTokens / 4, 2, 4], 'f32');
  const config = {
    dtype: tensors.out.dtype as FloatDType,
    hasLseCotangent: tensors.dLse !== undefined,
    measures: tensors.ranges !== undefined,
  };
  dispatch(context, statsShader(config), {
    bindings: { ...tensors, plan: visits.plan, stats },
    uniforms: { ...visitUniforms(visits, 'query'), tokens, paddedTokens, heads, quads: width / 4 },
    groups: (batch * heads * paddedTokens * TEAM) / THREADS,
  });
  return stats;
}

/** One workgroup for each head: `dSink = −Σ exp(sink − lse) · delta`. */
const sinkShader = /* @__PURE__ */ defineShader('sinkGradient', () => ({
  bindings: { sink: reads('f32'), lse: reads('f32'), stats: reads('f32'), dSink: writes('f32') },
  uniforms: { batch: 'u32', tokens: 'u32', paddedTokens: 'u32' },
  threads: 256,
  declarations: [LSE_AT, workgroupReduce('sumOf', 'f32', 256, 'a + b')],
  main: wgsl`
    var sum = 0.0;
    for (var row = thread; row < params.batch * params.tokens; row += 256u) {
      let plane = row / params.tokens * params.groups + group;
      let token = row % params.tokens;
      let own = lse[plane * params.tokens + token];
      if (bitcast<u32>(own) != ${MINUS_INFINITY}) {
        // A sink of +∞ is its rows' lse, and the difference of the two would be NaN.
        let weight = select(exp(sink[group] - own), 1.0, sink[group] == own);
        sum -= weight * stats[lseAt(plane * params.paddedTokens + token) + 4u];
      }
    }
    sum = sumOf(thread, sum);
    if (thread == 0u) { dSink[group] = sum; }`,
}));

export function sinkGradient(
  context: Context,
  bindings: { sink?: Tensor; lse: Tensor; stats: Tensor; dSink: Tensor },
): void {
  const [batch, heads, tokens] = bindings.lse.shape;
  const uniforms = { batch, tokens, paddedTokens: 4 * bindings.stats.shape[2] };
  dispatch(context, sinkShader(undefined), { bindings, uniforms, groups: heads });
}
