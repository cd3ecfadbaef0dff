// The passes between the products of `linearCrossEntropy`. `row` counts within a chunk, which starts at `firstRow`.
import type { FloatDType } from '@wgops/core';
import { type Code, defineMap, defineShader, FLOAT_FUNCTIONS, reads, wgsl, writes } from '@wgops/core/kernel';
import { LOSS_UNIFORMS, type LossConfig, lossProgram, TARGET } from '../cross-entropy/webgpu.js';
import { defineRows } from '../rows/engine.js';
import { exponentials, maximum } from '../rows/reductions.js';
import { OFFSETS, probability } from '../softmax/formulas.js';
import { sumsUnit } from './signatures.js';

export const COPY_THREADS = 256;

/** Declares `capped(logit)`. Near 0 the exponential form of tanh cancels, and some drivers' own overflows to NaN. */
function declareCap(isCapped: boolean): Code {
  if (!isCapped) return 'fn capped(logit: f32) -> f32 { return logit; }';
  return wgsl`
    fn capped(logit: f32) -> f32 {
      let x = clamp(logit / params.cap, -16.0, 16.0);
      let s = x * x;
      let near = x * (1.0 + s * (${-1 / 3} + s * (${2 / 15} + s * (${-17 / 315} + s * ${62 / 2835}))));
      let far = 1.0 - 2.0 / (exp(2.0 * x) + 1.0);
      return select(params.cap * select(far, near, s < 0.0625), logit, isNan(logit));
    }`;
}

/** An ignored token's row becomes zeros, so that nothing in it reaches the weight's gradient. */
export const chunkOfHidden = /* @__PURE__ */ defineMap('linearCrossEntropy chunk', (type: FloatDType) => ({
  inputs: { hidden: type, labels: 'i32' },
  output: type,
  uniforms: { firstRow: 'u32', width: 'u32', ignored: 'i32' },
  element: wgsl`
    if (load_labels(params.firstRow + index / params.width) == params.ignored) { return 0.0; }
    return load_hidden(params.firstRow * params.width + index);`,
}));

/** For each row: its maximum, `log Σ exp(logit − maximum)` and, under smoothing, the mean gap below the maximum. */
export const logitsStats = /* @__PURE__ */ defineRows(
  'linearCrossEntropy stats',
  ({ isCapped, isSmoothed }: { isCapped: boolean; isSmoothed: boolean }) => ({
    operands: { logits: { type: 'f32', per: 'element' } },
    uniforms: { cap: 'f32' },
    declarations: declareCap(isCapped),
    reduce: {
      by: exponentials({ withGaps: isSmoothed }),
      term: 'capped(logits)',
      results: {
        rowStats: {
          type: 'vec4f',
          value: `vec4f(${OFFSETS.value}, ${isSmoothed ? 'total.z / total.w' : '0.0'}, 0.0)`,
        },
      },
    },
  }),
);

/** Keeps all that a token's loss needs once its logits are gone: their summary, and the label's logit in `w`. */
export const recordRows = /* @__PURE__ */ defineShader(
  'linearCrossEntropy record',
  ({ isCapped }: { isCapped: boolean }) => ({
    bindings: { logits: reads('f32'), labels: reads('u32'), rowStats: reads('vec4f'), stats: writes('vec4f') },
    uniforms: { rows: 'u32', firstRow: 'u32', classes: 'u32', cap: 'f32' },
    threads: COPY_THREADS,
    declarations: [FLOAT_FUNCTIONS, declareCap(isCapped)],
    main: wgsl`
      let row = group * ${COPY_THREADS}u + thread;
      if (row >= params.rows) { return; }
      let label = min(labels[params.firstRow + row], params.classes - 1u);
      stats[params.firstRow + row] = vec4f(rowStats[row].xyz, capped(logits[row * params.classes + label]));`,
  }),
);

export const losses = /* @__PURE__ */ defineRows('linearCrossEntropy losses', (config: LossConfig) =>
  lossProgram(config, {
    operands: { stats: { type: 'vec4f', per: 'element' } },
    locals: wgsl`
      let offsets = stats.xy;
      let meanGap = stats.z;
      let logits = stats.w;`,
  }),
);

export const logitsGradient = /* @__PURE__ */ defineRows(
  'linearCrossEntropy gradient',
  ({ type, isCapped, isWeighted }: { type: FloatDType; isCapped: boolean; isWeighted: boolean }) => ({
    operands: {
      logits: { type: 'f32', per: 'element' },
      rowStats: { type: 'vec4f', per: 'row' },
      labels: { type: 'i32', per: 'row', index: 'params.firstRow + row' },
      dOut: isWeighted ? { type: 'f32', per: 'row', index: 'params.firstRow + row' } : undefined,
      largest: isWeighted ? { type: 'f32', per: 'row', index: '0u' } : undefined,
    },
    uniforms: { ...LOSS_UNIFORMS, firstRow: 'u32', cap: 'f32' },
    declarations: declareCap(isCapped),
    locals: wgsl`
      let offsets = rowStats.xy;
      let logit = capped(logits);
      var factor = ${sumsUnit(type)}.0;
      ${isWeighted && 'factor *= select(dOut / largest, dOut, isZero(dOut));'}
      ${isCapped && 'factor *= (1.0 - logit / params.cap) * (1.0 + logit / params.cap);'}
      let dLogit = (${probability('logit')} - ${TARGET}) * keepNan(offsets.y, factor);`,
    outputs: { dLogits: { type, value: 'select(dLogit, 0.0, labels == params.ignored)' } },
  }),
);

export const placeRows = /* @__PURE__ */ defineShader('linearCrossEntropy place', () => ({
  bindings: { part: reads('u32'), whole: writes('u32') },
  uniforms: { start: 'u32', size: 'u32' },
  threads: COPY_THREADS,
  main: wgsl`
    let at = group * ${COPY_THREADS}u + thread;
    if (at < params.size) { whole[params.start + at] = part[at]; }`,
}));

export const largestCotangent = /* @__PURE__ */ defineRows('linearCrossEntropy largest', () => ({
  operands: { dOut: { type: 'f32', per: 'element' }, labels: { type: 'i32', per: 'element' } },
  uniforms: { ignored: 'i32' },
  reduce: {
    by: maximum(),
    term: 'select(abs(dOut), 0.0, labels == params.ignored || column >= params.length)',
    results: { largest: { type: 'f32', value: 'total' } },
  },
}));

/** A gradient from its sums: one factor serves all, or with `isByToken` a row is a token and may have its own. */
export const scaleSums = /* @__PURE__ */ defineRows(
  'linearCrossEntropy scale',
  ({ type, isMean, isByToken }: { type: FloatDType; isMean: boolean; isByToken: boolean }) => ({
    operands: {
      sums: { type: 'f32', per: 'element' },
      factors: { type: 'f32', per: 'row', index: 'row * params.factorStep' },
      count: isMean ? { type: 'f32', per: 'row', index: '0u' } : undefined,
      labels: isByToken ? { type: 'i32', per: 'row' } : undefined,
    },
    uniforms: { ignored: 'i32', factorStep: 'u32', unit: 'f32' },
    locals: `let value = sums * (factors / (params.unit${isMean ? ' * max(count, 1.0)' : ''}));`,
    outputs: { gradient: { type, value: isByToken ? 'select(value, 0.0, labels == params.ignored)' : 'value' } },
  }),
);
