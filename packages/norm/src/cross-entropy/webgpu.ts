// The forward reads the logits once, and the backward reads them once and writes their gradient.
import type { FloatDType } from '@wgops/core';
import { type KernelCall, scratch, wgsl } from '@wgops/core/kernel';
import { defineRows } from '../rows/engine.js';
import { contiguous } from '../rows/layout.js';
import type { RowProgram } from '../rows/program.js';
import { exponentials, GAPS, sum } from '../rows/reductions.js';
import { OFFSETS, probability } from '../softmax/formulas.js';
import {
  type CrossEntropyAttributes,
  type CrossEntropyBackwardSignature,
  type CrossEntropySignature,
  labelFault,
} from './signatures.js';

interface Config {
  readonly type: FloatDType;
  readonly isSmoothed: boolean;
}

export const LOSS_UNIFORMS = {
  classes: 'u32',
  stride: 'u32',
  ignored: 'i32',
  smoothing: 'f32',
  dOutStep: 'u32',
} as const;

export function lossUniforms({
  layout,
  ignoreIndex,
  reduction,
  labelSmoothing,
}: CrossEntropyAttributes): Record<keyof typeof LOSS_UNIFORMS, number> {
  return {
    classes: layout.length,
    stride: layout.inner,
    ignored: ignoreIndex,
    smoothing: labelSmoothing,
    dOutStep: reduction === 'none' ? 1 : 0,
  };
}

const rowStats = /* @__PURE__ */ defineRows('crossEntropyRows', ({ type, isSmoothed }: Config) => ({
  operands: { logits: { type, per: 'element' } },
  reduce: {
    by: exponentials({ withGaps: isSmoothed }),
    term: 'logits',
    results: { offsets: OFFSETS, meanGap: isSmoothed ? { type: 'f32', value: 'total.z / total.w' } : undefined },
  },
}));

/**
 * Each reduces `loss`, which has its finite part in `x`, 1 in `y` if it is infinite, and 1 in `z` unless it is ignored.
 */
const REDUCTIONS: Readonly<Record<CrossEntropyAttributes['reduction'], Pick<RowProgram, 'reduce' | 'outputs'>>> = {
  none: { outputs: { out: { type: 'f32', value: 'infinityIf(loss.y > 0.0, loss.x)' } } },
  sum: {
    reduce: {
      by: /* @__PURE__ */ sum('vec4f'),
      term: 'loss',
      results: { out: { type: 'f32', value: 'infinityIf(total.y > 0.0, total.x)' } },
    },
  },
  mean: {
    reduce: {
      by: /* @__PURE__ */ sum('vec4f'),
      term: 'loss',
      results: {
        out: { type: 'f32', value: 'infinityIf(total.y > 0.0, nanIf(total.z == 0.0, total.x / total.z))' },
        count: { type: 'f32', value: 'total.z' },
      },
    },
  },
};

export interface LossConfig extends Pick<CrossEntropyAttributes, 'reduction'> {
  readonly isSmoothed: boolean;
}

/**
 * The losses from the rows' statistics. The labels are one row of the row engine. `source` names each label's
 * `offsets`, its `meanGap` if it is smoothed, and its own logit as `logits`.
 */
export function lossProgram(
  { isSmoothed, reduction }: LossConfig,
  source: Pick<RowProgram, 'operands' | 'declarations' | 'locals'>,
): RowProgram {
  return {
    operands: { labels: { type: 'i32', per: 'element' }, ...source.operands },
    uniforms: LOSS_UNIFORMS,
    fault: (label, row, { classes }) => labelFault(label | 0, row, classes),
    declarations: source.declarations,
    locals: wgsl`
      ${source.locals}
      // Loads are clamped into the row, so even with no labels a thread sees one.
      let isKept = labels != params.ignored && column < params.length;
      if (isKept && u32(labels) >= params.classes) { raiseFault(u32(labels), column); }
      // The loss is offsets.y plus a weighted mean of the logits' gaps below the maximum.
      var isInfinite = isMinusInfinity(logits);
      var gap = max(offsets.x - select(logits, offsets.x, isInfinite), 0.0);
      ${
        isSmoothed &&
        wgsl`
          isInfinite = meanGap >= ${GAPS.infinite};
          gap = (1.0 - params.smoothing) * gap + params.smoothing * ${GAPS.unit} * select(meanGap, 0.0, isInfinite);`
      }
      let loss = select(vec4f(), vec4f(offsets.y + gap, f32(isInfinite), 1.0, 0.0), isKept);`,
    ...REDUCTIONS[reduction],
  };
}

const losses = /* @__PURE__ */ defineRows('crossEntropyLosses', (config: Config & LossConfig) =>
  lossProgram(config, {
    operands: {
      offsets: { type: 'vec2f', per: 'element' },
      meanGap: config.isSmoothed ? { type: 'f32', per: 'element' } : undefined,
      logits: { type: config.type, per: 'lookup', index: 'placeOfLabel(column)' },
    },
    declarations: wgsl`
      fn placeOfLabel(row: u32) -> u32 {
        let label = min(u32(labels[row]), params.classes - 1u);
        return (row / params.stride * params.classes + label) * params.stride + row % params.stride;
      }`,
  }),
);

/** The probability that the class at `column` should have. */
export const TARGET =
  '(select(0.0, 1.0 - params.smoothing, column == u32(labels)) + params.smoothing / f32(params.classes))';

const gradient = /* @__PURE__ */ defineRows(
  'crossEntropyBackward',
  ({ type, isMean }: { type: FloatDType; isMean: boolean }) => ({
    operands: {
      logits: { type, per: 'element' },
      labels: { type: 'i32', per: 'row' },
      offsets: { type: 'vec2f', per: 'row' },
      dOut: { type: 'f32', per: 'row', index: 'row * params.dOutStep' },
      count: isMean ? { type: 'f32', per: 'row', index: '0u' } : undefined,
    },
    uniforms: LOSS_UNIFORMS,
    locals: wgsl`let dLoss = keepNan(offsets.y, dOut${isMean && ' / count'});`,
    outputs: {
      dLogits: {
        type,
        value: `select((${probability('logits')} - ${TARGET}) * dLoss, 0.0, labels == params.ignored)`,
      },
    },
  }),
);

export function gpuForward({ context, inputs, outputs, attributes }: KernelCall<CrossEntropySignature>): void {
  const { layout, reduction, labelSmoothing } = attributes;
  const { logits, labels } = inputs;
  const [type, isSmoothed] = [logits.dtype, labelSmoothing > 0];
  const { offsets } = outputs;
  const meanGap = isSmoothed ? scratch(context, [labels.size], 'f32') : undefined;
  rowStats({ type, isSmoothed }).run(context, { layout, inputs, outputs: { offsets, meanGap } });
  losses({ type, isSmoothed, reduction }).run(context, {
    layout: contiguous(1, labels.size),
    inputs: { logits, labels, offsets, meanGap },
    outputs,
    uniforms: lossUniforms(attributes),
  });
}

export function gpuBackward({ context, inputs, outputs, attributes }: KernelCall<CrossEntropyBackwardSignature>): void {
  const { layout, reduction } = attributes;
  gradient({ type: inputs.logits.dtype, isMean: reduction === 'mean' }).run(context, {
    layout,
    inputs,
    outputs,
    uniforms: lossUniforms(attributes),
  });
}
