// Split-KV's second kernel, which combines the splits of each row.
import type { Context, FloatDType, Tensor } from '@wgops/core';
import { unroll, vec4Type } from '@wgops/core/internal';
import { defineShader, dispatch, FLOAT_FUNCTIONS, quadFunctions, reads, wgsl, writes } from '@wgops/core/kernel';
import { PACK_LOW } from './common/epilogue.js';
import { FINISH_SOFTMAX, sinkOf, storeLse } from './common/softmax.js';

const THREADS = 128;
/** The most threads that share a vec4 of `out`. With more, their neighbours' loads would not fill a cache line. */
const MOST_THREADS_PER_VEC4 = 16;
/** Splits that a thread loads before it uses any, since this kernel's time is all latency. */
const BATCH = 4;

/** What the splits of a forward leave for each row of `out`. */
export interface Parts {
  /** `[rows, splits, Dv]`: each split's P V. */
  readonly accumulators: Tensor;
  /** `[rows, splits, 2]`: each split's rowMax, and its rowSum, which is 0 if it saw nothing. */
  readonly maxAndSum: Tensor;
}

/** Declares `Part`, one vec4 of a split or of several; `loadPart`; and `join`, which makes one of two. */
const PARTS = /* @__PURE__ */ wgsl`
  struct Part {
    acc: vec4f,
    rowMax: f32,
    rowSum: f32,
  }
  const NOTHING = Part(vec4f(), -0x1.fffffep127f, 0.0);
  fn loadPart(row: u32, split: u32, column: u32) -> Part {
    let at = row * params.splits + min(split, params.splits - 1u);
    let isEmpty = (split >= params.splits) | (bitcast<u32>(maxAndSum[at].y) == 0u);
    let acc = select(accumulators[at * params.vec4s + column], vec4f(), split >= params.splits);
    return Part(acc, select(maxAndSum[at].x, NOTHING.rowMax, isEmpty), select(maxAndSum[at].y, 0.0, isEmpty));
  }
  fn join(a: Part, b: Part) -> Part {
    let rowMax = max(a.rowMax, b.rowMax);
    let rescale = vec2f(expBelow(a.rowMax, rowMax), expBelow(b.rowMax, rowMax));
    return Part(a.acc * rescale.x + b.acc * rescale.y, rowMax, a.rowSum * rescale.x + b.rowSum * rescale.y);
  }`;

/** A few threads share each vec4 of `out`. They divide the splits among them, and the first joins their results. */
const combineShader = /* @__PURE__ */ defineShader(
  'combineSplits',
  ({
    dtype,
    hasOutLow,
    hasLogSum,
    hasSink,
  }: { dtype: FloatDType } & Record<`has${'OutLow' | 'LogSum' | 'Sink'}`, boolean>) => ({
    bindings: {
      accumulators: reads('vec4f'),
      maxAndSum: reads('vec2f'),
      sink: hasSink && reads('f32'),
      out: writes(vec4Type(dtype)),
      outLow: hasOutLow && writes(vec4Type(dtype)),
      lse: writes('u32'),
      logSum: hasLogSum && writes('f32'),
    },
    uniforms: { splits: 'u32', threadsPerVec4: 'u32', rows: 'u32', vec4s: 'u32', heads: 'u32', tokens: 'u32' },
    threads: THREADS,
    declarations: wgsl`
      ${[FLOAT_FUNCTIONS, quadFunctions(dtype), FINISH_SOFTMAX, hasOutLow && PACK_LOW, PARTS]}
      var<workgroup> found: array<Part, ${THREADS}>;`,
    main: wgsl`
      let vec4sPerGroup = ${THREADS}u / params.threadsPerVec4;
      let index = group * vec4sPerGroup + thread % vec4sPerGroup;
      let row = index / params.vec4s;
      let column = index % params.vec4s;
      var whole = NOTHING;
      for (var split = thread / vec4sPerGroup * ${BATCH}u; split < params.splits; split += params.threadsPerVec4 * ${BATCH}u) {
        ${unroll(BATCH, (at) => `let part${at} = loadPart(row, split + ${at}u, column);`)}
        ${unroll(BATCH, (at) => `whole = join(whole, part${at});`)}
      }
      found[thread] = whole;
      workgroupBarrier();
      if (thread >= vec4sPerGroup || row >= params.rows) { return; }
      for (var other = thread + vec4sPerGroup; other < ${THREADS}u; other += vec4sPerGroup) { whole = join(whole, found[other]); }

      let head = row % params.heads;
      let token = row / params.heads;
      let end = finishSoftmax(whole.rowMax, whole.rowSum, ${sinkOf({ hasSink }, 'head')});
      out[index] = packQuad(whole.acc * end.factor);
      ${hasOutLow && 'outLow[index] = packLow(whole.acc * end.factor);'}
      if (column == 0u) { ${storeLse('(token / params.tokens * params.heads + head) * params.tokens + token % params.tokens', hasLogSum)} }`,
  }),
);

/** Combines the splits of each row, in a fixed order. */
export function combineSplits(
  context: Context,
  parts: Parts,
  tensors: { out: Tensor; outLow?: Tensor; lse: Tensor; logSum?: Tensor; sink?: Tensor },
): void {
  const { out, outLow, lse, logSum, sink } = tensors;
  const [, tokens, heads, width] = out.shape;
  const splits = parts.accumulators.shape[1];
  const threadsPerVec4 = Math.min(2 ** Math.ceil(Math.log2(Math.ceil(splits / BATCH))), MOST_THREADS_PER_VEC4);
  const config = { dtype: out.dtype as FloatDType, hasOutLow: !!outLow, hasLogSum: !!logSum, hasSink: !!sink };
  dispatch(context, combineShader(config), {
    bindings: { accumulators: parts.accumulators, maxAndSum: parts.maxAndSum, sink, out, outLow, lse, logSum },
    uniforms: { splits, threadsPerVec4, rows: lse.size, vec4s: width / 4, heads, tokens },
    groups: Math.ceil(((out.size / 4) * threadsPerVec4) / THREADS),
  });
}
