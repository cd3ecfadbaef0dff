import type { Context, FloatDType, Tensor } from '@wgops/core';
import { unroll, vec4Type } from '@wgops/core/internal';
import { defineShader, dispatch, FLOAT_FUNCTIONS, quadFunctions, reads, wgsl, writes } from '@wgops/core/kernel';
import { FINISH_DECLARATIONS, PACK_LOW, sinkOf } from './finish.js';

const THREADS = 128;
/** The most threads that share a quad of `out`. With more, their neighbours' loads would not fill a cache line. */
const LARGEST_TEAM = 16;
/** Splits that a thread loads before it uses any, since the merge's time is all latency. */
const BATCH = 4;

/** What the splits of a forward sweep leave for each row of `out`. */
export interface Parts {
  /** `[rows, splits, Dv]`: weighted sums of values. */
  readonly sums: Tensor;
  /** `[rows, splits, 2]`: the score that the weights are relative to, and their total, which is 0 for an empty part. */
  readonly scales: Tensor;
}

/** Declares `Part`, one quad of a split or of several; `loadPart`; and `join`, which makes one of two. */
const PARTS = /* @__PURE__ */ wgsl`
  struct Part {
    sum: vec4f,
    top: f32,
    total: f32,
  }
  const NOTHING = Part(vec4f(), -0x1.fffffep127f, 0.0);
  fn loadPart(row: u32, split: u32, quad: u32) -> Part {
    let at = row * params.splits + min(split, params.splits - 1u);
    let isEmpty = (split >= params.splits) | (bitcast<u32>(scales[at].y) == 0u);
    let sum = select(sums[at * params.quads + quad], vec4f(), split >= params.splits);
    return Part(sum, select(scales[at].x, NOTHING.top, isEmpty), select(scales[at].y, 0.0, isEmpty));
  }
  fn join(a: Part, b: Part) -> Part {
    let top = max(a.top, b.top);
    let weights = vec2f(expBelow(a.top, top), expBelow(b.top, top));
    return Part(a.sum * weights.x + b.sum * weights.y, top, a.total * weights.x + b.total * weights.y);
  }`;

/** A team of threads for each quad of `out`. They deal the splits out among them, and the first joins what they find. */
const mergeShader = /* @__PURE__ */ defineShader(
  'mergeSplits',
  ({ dtype, hasOutLow, hasSink }: { dtype: FloatDType; hasOutLow: boolean; hasSink: boolean }) => ({
    bindings: {
      sums: reads('vec4f'),
      scales: reads('vec2f'),
      sink: hasSink && reads('f32'),
      out: writes(vec4Type(dtype)),
      outLow: hasOutLow && writes(vec4Type(dtype)),
      lse: writes('u32'),
    },
    uniforms: { splits: 'u32', team: 'u32', rows: 'u32', quads: 'u32', heads: 'u32', tokens: 'u32' },
    threads: THREADS,
    declarations: wgsl`
      ${[FLOAT_FUNCTIONS, quadFunctions(dtype), FINISH_DECLARATIONS, hasOutLow && PACK_LOW, PARTS]}
      var<workgroup> found: array<Part, ${THREADS}>;`,
    main: wgsl`
      let teams = ${THREADS}u / params.team;
      let index = group * teams + thread % teams;
      let row = index / params.quads;
      let quad = index % params.quads;
      var whole = NOTHING;
      for (var split = thread / teams * ${BATCH}u; split < params.splits; split += params.team * ${BATCH}u) {
        ${unroll(BATCH, (at) => `let part${at} = loadPart(row, split + ${at}u, quad);`)}
        ${unroll(BATCH, (at) => `whole = join(whole, part${at});`)}
      }
      found[thread] = whole;
      workgroupBarrier();
      if (thread >= teams || row >= params.rows) { return; }
      for (var other = thread + teams; other < ${THREADS}u; other += teams) { whole = join(whole, found[other]); }

      let head = row % params.heads;
      let token = row / params.heads;
      let end = finishRow(whole.top, whole.total, ${sinkOf(hasSink, 'head')});
      out[index] = packQuad(whole.sum * end.factor);
      ${hasOutLow && 'outLow[index] = packLow(whole.sum * end.factor);'}
      if (quad == 0u) { lse[(token / params.tokens * params.heads + head) * params.tokens + token % params.tokens] = end.lse; }`,
  }),
);

/** Joins the splits of each row by their scales, in a fixed order. */
export function mergeSplits(
  context: Context,
  parts: Parts,
  tensors: { out: Tensor; outLow?: Tensor; lse: Tensor; sink?: Tensor },
): void {
  const { out, outLow, lse, sink } = tensors;
  const [, tokens, heads, width] = out.shape;
  const splits = parts.sums.shape[1];
  const team = Math.min(2 ** Math.ceil(Math.log2(Math.ceil(splits / BATCH))), LARGEST_TEAM);
  dispatch(context, mergeShader({ dtype: out.dtype as FloatDType, hasOutLow: !!outLow, hasSink: !!sink }), {
    bindings: { sums: parts.sums, scales: parts.scales, sink, out, outLow, lse },
    uniforms: { splits, team, rows: lse.size, quads: width / 4, heads, tokens },
    groups: Math.ceil(((out.size / 4) * team) / THREADS),
  });
}
