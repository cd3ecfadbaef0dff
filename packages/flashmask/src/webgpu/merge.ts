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
import { finishDeclarations } from './finish.js';

const THREADS = 256;

/** What the splits of a forward sweep leave for each row of `out`. */
export interface Parts {
  /** `[rows, splits, Dv]`: weighted sums of values. */
  readonly sums: Tensor;
  /** `[rows, splits, 2]`: the score that the weights are relative to, and their total, which is 0 for an empty part. */
  readonly scales: Tensor;
}

/** One workgroup for each row. Its threads form a grid: a column for each quad, and the parts dealt out over the rows. */
const mergeShader = /* @__PURE__ */ defineShader(
  'mergeSplits',
  ({ dtype, hasSink }: { dtype: FloatDType; hasSink: boolean }) => ({
    bindings: {
      sums: reads('vec4f'),
      scales: reads('vec2f'),
      sink: hasSink && reads('f32'),
      out: writes(quadType(dtype)),
      lse: writes('u32'),
    },
    uniforms: { splits: 'u32', quads: 'u32', heads: 'u32', tokens: 'u32' },
    threads: THREADS,
    declarations: wgsl`
    ${[FLOAT_FUNCTIONS, quadFunctions(dtype), finishDeclarations(hasSink)]}
    ${workgroupReduce('greatest', 'f32', THREADS, 'max(a, b)')}
    ${workgroupReduce('sumOf', 'f32', THREADS, 'a + b')}
    var<workgroup> columns: array<vec4f, ${THREADS}>;
    fn isEmpty(part: u32) -> bool {
      return bitcast<u32>(scales[part].y) == 0u;
    }
    fn weightOf(part: u32, top: f32) -> f32 {
      return select(exp(scales[part].x - top), 0.0, isEmpty(part));
    }`,
    main: wgsl`
    let first = group * params.splits;
    let end = first + params.splits;
    var top = -0x1.fffffep127f;
    for (var part = first + thread; part < end; part += ${THREADS}u) {
      if (!isEmpty(part)) { top = max(top, scales[part].x); }
    }
    top = greatest(thread, top);
    var total = 0.0;
    for (var part = first + thread; part < end; part += ${THREADS}u) {
      total += scales[part].y * weightOf(part, top);
    }
    let head = group % params.heads;
    let row = finishRow(top, sumOf(thread, total), head);

    let gridRows = ${THREADS}u / params.quads;
    var sum = vec4f();
    for (var part = first + thread / params.quads; part < end; part += gridRows) {
      sum += sums[part * params.quads + thread % params.quads] * weightOf(part, top);
    }
    columns[thread] = sum;
    workgroupBarrier();
    if (thread >= params.quads) { return; }
    for (var below = 1u; below < gridRows; below++) { sum += columns[below * params.quads + thread]; }
    out[group * params.quads + thread] = packQuad(sum * row.factor);
    let token = group / params.heads;
    if (thread == 0u) { lse[(token / params.tokens * params.heads + head) * params.tokens + token % params.tokens] = row.lse; }`,
  }),
);

/** Joins the splits of each row by their scales, in a fixed order. */
export function mergeSplits(
  context: Context,
  parts: Parts,
  tensors: { out: Tensor; lse: Tensor; sink?: Tensor },
): void {
  const { out, lse, sink } = tensors;
  const [, tokens, heads, width] = out.shape;
  dispatch(context, mergeShader({ dtype: out.dtype as FloatDType, hasSink: sink !== undefined }), {
    bindings: { sums: parts.sums, scales: parts.scales, sink, out, lse },
    uniforms: { splits: parts.sums.shape[1], quads: width / 4, heads, tokens },
    groups: lse.size,
  });
}
