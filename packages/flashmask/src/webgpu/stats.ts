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
  unroll,
  wgsl,
  workgroupReduce,
  writes,
} from '@wgops/core/kernel';
import { TILE } from '../plan/layout.js';
import { IS_VISITED, RANGE_FUNCTIONS, RANGE_SLOTS, VISIT_UNIFORMS, type Visits, visitUniforms } from './ranges.js';

const THREADS = 256;
/** Threads that share a row, so that each load of theirs covers a whole memory transaction. */
const TEAM = 8;
/** Rows of a tile that each team takes at once, which keeps several loads in flight. */
const TURNS = (TILE * TEAM) / THREADS;
const MINUS_INFINITY = '0xff800000u';

/** The index of a row's lse in `stats`, as f32. Its delta is four further on. */
const LSE_AT = 'fn lseAt(row: u32) -> u32 { return row / 4u * 8u + row % 4u; }';

interface Config {
  readonly dtype: FloatDType;
  readonly hasLseCotangent: boolean;
  readonly measures: boolean;
}

/** In the order of their slots: the greatest `|dOut|`, sum of those along a row, and `|delta|`. */
const WIDEN_RANGES = /* @__PURE__ */ wgsl`
  let own = bitcast<vec3u>(vec3f(max(max(most.x, most.y), max(most.z, most.w)), row.y, magnitudes(vec4f(row.x)).x));
  ${unroll(3, (at) => `atomicMax(&tileRanges[${at}], own[${at}]);`)}
  workgroupBarrier();
  let keyPlane = batch * params.keyHeads + head / (params.heads / params.keyHeads);
  if (thread < 3u && isVisited(keyPlane, tile)) {
    widenRange(keyPlane, ${RANGE_SLOTS.dOut}u + thread, vec4f(bitcast<f32>(atomicLoad(&tileRanges[thread]))));
  }`;

/** One workgroup for each tile of each head, since few of them can widen a range at a time. */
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
  uniforms: { ...VISIT_UNIFORMS, tokens: 'u32', heads: 'u32', quads: 'u32' },
  threads: THREADS,
  declarations: wgsl`
    ${[FLOAT_FUNCTIONS, quadFunctions(dtype), measures && RANGE_FUNCTIONS, measures && IS_VISITED, LSE_AT]}
    // A thread's part of a row's dOut·out, and of its sum of |dOut|.
    var<workgroup> parts: array<vec2f, ${TILE * TEAM}>;
    ${measures && 'var<workgroup> tileRanges: array<atomic<u32>, 3>;'}`,
  main: wgsl`
    let head = group % params.heads;
    let tile = group / params.heads % params.tiles;
    let batch = group / params.heads / params.tiles;
    ${unroll(TURNS, (turn) => [
      `let token${turn} = min(tile * ${TILE}u + ${(turn * THREADS) / TEAM}u + thread / ${TEAM}u, params.tokens - 1u);`,
      `let first${turn} = ((batch * params.tokens + token${turn}) * params.heads + head) * params.quads;`,
      `var part${turn} = vec2f();`,
    ])}
    var most = vec4f();
    for (var quad = thread % ${TEAM}u; quad < params.quads; quad += ${TEAM}u) {
      ${unroll(TURNS, (turn) => [
        `let cotangent${turn} = unpackQuad(dOut[first${turn} + quad]);`,
        `let size${turn} = ${measures ? `magnitudes(cotangent${turn})` : 'vec4f()'};`,
        `part${turn} += vec2f(dot(cotangent${turn}, unpackQuad(out[first${turn} + quad])), dot(size${turn}, vec4f(1.0)));`,
        `most = max(most, size${turn});`,
      ])}
    }
    ${unroll(TURNS, (turn) => `parts[${turn * THREADS}u + thread] = part${turn};`)}
    workgroupBarrier();
    var row = vec2f();
    if (thread < ${TILE}u) {
      for (var member = 0u; member < ${TEAM}u; member++) { row += parts[thread * ${TEAM}u + member]; }
      let plane = batch * params.heads + head;
      let token = tile * ${TILE}u + thread;
      let index = plane * params.tokens + token;
      let isEmpty = token >= params.tokens || lse[index] == ${MINUS_INFINITY};
      row.x = select(row.x${hasLseCotangent && ' - dLse[index]'}, 0.0, isEmpty);
      let exponent = bitcast<f32>(lse[index]) * ${Math.LOG2E};
      // A huge lse has lost its fraction, and may lie below a score. Raising it keeps that weight from overflowing.
      let margin = select(0.0, abs(exponent) * 0x1p-21f, abs(exponent) > 0x1p21f);
      let at = lseAt(plane * params.tiles * ${TILE}u + token);
      stats[at] = select(exponent + margin, 1e38, isEmpty);
      stats[at + 4u] = row.x;
    }
    ${measures && WIDEN_RANGES}`,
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
    uniforms: { ...visitUniforms(visits, 'query'), tokens, heads, quads: width / 4 },
    groups: (batch * heads * paddedTokens) / TILE,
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
