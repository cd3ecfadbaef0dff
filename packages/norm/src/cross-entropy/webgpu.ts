// The forward reads the logits once, and the backward reads them once and writes their gradient.
import type { FloatDType } from '@wgops/core';
import { type KernelCall, scratch, wgsl } from '@wgops/core/kernel';
import { defineRows } from '../rows/engine.js';
import { contiguous } from '../rows/layout.js';
import type { RowProgram } from '../rows/program.js';
import { exponentials, sum } from '../rows/reductions.js';
import { logProbability, OFFSETS } from '../softmax/formulas.js';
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

const UNIFORMS = { classes: 'u32', stride: 'u32', ignored: 'i32', smoothing: 'f32', dOutStep: 'u32' } as const;

function uniformsOf({
  layout,
  ignoreIndex,
  reduction,
  labelSmoothing,
}: CrossEntropyAttributes): Record<keyof typeof UNIFORMS, number> {
  return {
    classes: layout.length,
    stride: layout.inner,
    ignored: ignoreIndex,
    smoothing: labelSmoothing,
    dOutStep: reduction === 'none' ? 1 : 0,
  };
}

const measure = /* @__PURE__ */ defineRows('crossEntropyRows', ({ type, isSmoothed }: Config) => ({
  operands: { logits: { type, per: 'element' } },
  reduce: {
    by: exponentials({ withSum: isSmoothed }),
    term: 'logits',
    results: { offsets: OFFSETS, logitSum: isSmoothed ? { type: 'f32', value: 'total.z' } : undefined },
  },
}));

const REDUCTIONS: Readonly<Record<CrossEntropyAttributes['reduction'], Pick<RowProgram, 'reduce' | 'outputs'>>> = {
  none: { outputs: { out: { type: 'f32', value: 'loss' } } },
  sum: { reduce: { by: /* @__PURE__ */ sum(), term: 'loss', results: { out: { type: 'f32', value: 'total' } } } },
  mean: {
    reduce: {
      by: /* @__PURE__ */ sum('vec2f'),
      term: 'vec2f(loss, f32(isKept))',
      results: {
        out: { type: 'f32', value: 'nanIf(total.y == 0.0, total.x / total.y)' },
        count: { type: 'f32', value: 'total.y' },
      },
    },
  },
};

/** Over a single row, which has a column for each label. */
const losses = /* @__PURE__ */ defineRows(
  'crossEntropyLosses',
  ({ type, isSmoothed, reduction }: Config & Pick<CrossEntropyAttributes, 'reduction'>) => ({
    operands: {
      labels: { type: 'i32', per: 'element' },
      offsets: { type: 'vec2f', per: 'element' },
      logitSum: isSmoothed ? { type: 'f32', per: 'element' } : undefined,
      logits: { type, per: 'lookup', index: 'placeOfLabel(column)' },
    },
    uniforms: UNIFORMS,
    fault: (label, row, { classes }) => labelFault(label | 0, row, classes),
    declarations: wgsl`
      fn placeOfLabel(row: u32) -> u32 {
        let label = min(u32(labels[row]), params.classes - 1u);
        return (row / params.stride * params.classes + label) * params.stride + row % params.stride;
      }
      // The negative of a log-probability, written so that it is never −0.
      fn surprise(x: f32, offsets: vec2f) -> f32 {
        return offsets.y - min(x - offsets.x, 0.0);
      }`,
    locals: wgsl`
      // With no labels at all, a thread still looks at one.
      let isKept = labels != params.ignored && column < params.length;
      if (isKept && u32(labels) >= params.classes) { raiseFault(u32(labels), column); }
      var loss = surprise(logits, offsets);
      ${
        isSmoothed &&
        'loss = (1.0 - params.smoothing) * loss + params.smoothing * surprise(logitSum / f32(params.classes), offsets);'
      }
      loss = select(0.0, loss, isKept);`,
    ...REDUCTIONS[reduction],
  }),
);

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
    uniforms: UNIFORMS,
    locals: wgsl`
      let dLoss = keepNan(offsets.y, dOut${isMean && ' / count'});
      let share = params.smoothing / f32(params.classes);
      let wanted = select(share, 1.0 - params.smoothing + share, column == u32(labels));`,
    outputs: {
      dLogits: {
        type,
        value: `select((exp(${logProbability('logits')}) - wanted) * dLoss, 0.0, labels == params.ignored)`,
      },
    },
  }),
);

export function webgpuForward({ context, inputs, outputs, attributes }: KernelCall<CrossEntropySignature>): void {
  const { layout, reduction, labelSmoothing } = attributes;
  const { logits, labels } = inputs;
  const [type, isSmoothed] = [logits.dtype, labelSmoothing > 0];
  const { offsets } = outputs;
  const logitSum = isSmoothed ? scratch(context, [labels.size], 'f32') : undefined;
  measure({ type, isSmoothed }).run(context, { layout, inputs, outputs: { offsets, logitSum } });
  losses({ type, isSmoothed, reduction }).run(context, {
    layout: contiguous(1, labels.size),
    inputs: { logits, labels, offsets, logitSum },
    outputs,
    uniforms: uniformsOf(attributes),
  });
}

export function webgpuBackward({
  context,
  inputs,
  outputs,
  attributes,
}: KernelCall<CrossEntropyBackwardSignature>): void {
  const { layout, reduction } = attributes;
  gradient({ type: inputs.logits.dtype, isMean: reduction === 'mean' }).run(context, {
    layout,
    inputs,
    outputs,
    uniforms: uniformsOf(attributes),
  });
}
