import { type FloatDType, type Shape, vjp } from '@wgops/core';
import { type Case, integers, normals, roundTo, type Suite, sizeOf, type Trial } from '@wgops/testing';
import { crossEntropyOperator } from '../src/cross-entropy/cross-entropy.js';
import { type CrossEntropyOptions, crossEntropy } from '../src/index.js';
import fixtures from './fixtures.json' with { type: 'json' };
import { ARITHMETIC, numberBy, ROUNDING, rowAnswers, type Values } from './reference.js';

type Inputs = Readonly<Record<'logits' | 'labels' | 'dOut', Values>>;
type Answers = Readonly<Record<'out' | 'dLogits', Values>>;

export interface CrossEntropyCase extends Case, Omit<CrossEntropyOptions, 'out'> {
  readonly dtype: FloatDType;
  readonly shape: Shape;
  /** In place of random values, and of the reference's answers. */
  readonly inputs?: Partial<Inputs>;
  readonly answers?: Answers;
}

/** The loss as a weighted sum of the reference's log-softmax, and its gradient by the chain rule. */
export function crossEntropyAnswers(call: Omit<CrossEntropyCase, 'name'>, { logits, labels, dOut }: Inputs): Answers {
  const { dtype, shape, axis = -1, ignoreIndex = -100, reduction = 'mean', labelSmoothing = 0 } = call;
  const classAxis = axis < 0 ? axis + shape.length : axis;
  const [classOf, rowOf] = [true, false].map((isClass) =>
    numberBy(shape, (other) => (other === classAxis) === isClass),
  );
  const divisor = reduction === 'mean' ? Array.from(labels).filter((label) => label !== ignoreIndex).length : 1;
  const weights = new Float64Array(logits.length).map((_, at) => {
    const label = labels[rowOf[at]];
    const target = (1 - labelSmoothing) * Number(label === classOf[at]) + labelSmoothing / shape[classAxis];
    return label === ignoreIndex ? 0 : -target / divisor;
  });
  const lossOf = (at: number): number => (reduction === 'none' ? rowOf[at] : 0);
  const dLogs = weights.map((weight, at) => weight * dOut[lossOf(at)]);
  const { out: logs, dx } = rowAnswers('logSoftmax', { shape, axis }, dtype, { x: logits, dOut: dLogs });
  const out = new Float64Array(dOut.length).fill(divisor === 0 ? Number.NaN : 0);
  for (const [at, weight] of weights.entries()) out[lossOf(at)] += weight && weight * logs[at];
  return { out, dLogits: dx };
}

function prepareCrossEntropy(testCase: CrossEntropyCase): Trial {
  const { dtype, shape, axis = -1, ignoreIndex, reduction, labelSmoothing } = testCase;
  const labelShape = shape.toSpliced(axis, 1);
  const outShape = reduction === 'none' ? labelShape : [];
  const drawn = integers(sizeOf(labelShape), 1, 0, (shape.at(axis) as number) - 1);
  const inputs = {
    logits: normals(sizeOf(shape), 0, { dtype, scale: 2 }),
    labels: drawn.map((label, at) => (at % 5 === 1 ? (ignoreIndex ?? -100) : label)),
    dOut: normals(sizeOf(outShape), 2),
    ...testCase.inputs,
  };
  const answers = testCase.answers ?? crossEntropyAnswers(testCase, inputs);
  const dLogits = Array.from(answers.dLogits, (value) =>
    Number.isFinite(roundTo(dtype, value)) ? value : value * Infinity,
  );
  return {
    expected: {
      out: { values: answers.out, shape: outShape, dtype: 'f32', tolerance: ARITHMETIC },
      dLogits: { values: dLogits, shape, dtype, tolerance: ROUNDING[dtype] + ARITHMETIC },
    },
    run: (context) => {
      const logits = context.tensor(new Float32Array(inputs.logits), shape, dtype);
      const labels = context.tensor(new Int32Array(inputs.labels), labelShape, 'i32');
      const options = { axis, ignoreIndex, reduction, labelSmoothing };
      const { output, pullback } = vjp((logits) => crossEntropy(logits, labels, options), [logits]);
      return { out: output, dLogits: pullback(context.tensor(new Float32Array(inputs.dOut), outShape))[0] };
    },
  };
}

const { NaN: NAN, POSITIVE_INFINITY: INF } = Number;
const SMOOTHED = { ...fixtures.smoothedCrossEntropy, reduction: 'none' } as const;
const SUM = { dtype: 'f32', reduction: 'sum' } as const;
const LOWEST = -3.4028234663852886e38;

/** Smoothed logits that have `shift` added. The answers are those of the logits without it. */
function shifted(shift: number, classes: number): CrossEntropyCase {
  const call = { dtype: 'f32', shape: [2, classes], reduction: 'none', labelSmoothing: 0.25 } as const;
  // Multiples of 1/32 stay exact beside 2^18.
  const logits = normals(2 * classes, 0).map((value) => Math.fround(Math.round(32 * value) / 32 + shift) - shift);
  const inputs = { logits, labels: [1, classes - 1], dOut: [1, -2] };
  const name = `${classes} smoothed logits plus ${shift}`;
  return {
    name,
    ...call,
    inputs: { ...inputs, logits: logits.map((value) => value + shift) },
    answers: crossEntropyAnswers(call, inputs),
  };
}

/** By rows: a masked class, a masked label, the lowest finite mask, masks of both kinds, and nothing masked. */
const MASKS = {
  dtype: 'f32',
  shape: [5, 3],
  inputs: {
    logits: [0, -INF, 1, 0, -INF, 1, LOWEST, LOWEST, 1, LOWEST, -INF, LOWEST, 1, 2, 3],
    labels: [0, 1, 2, 0, 1],
  },
} as const;

// biome-ignore format: a table
const CASES: readonly CrossEntropyCase[] = [
  { name: 'PyTorch',                      dtype: 'f16', ...fixtures.crossEntropy },
  { name: 'PyTorch, smoothed on axis 1',  dtype: 'bf16', ...SMOOTHED },
  { name: 'many rows',                    dtype: 'f16', shape: [3, 1500, 16], inputs: { dOut: [4096] } },
  { name: 'a loss scale that overflows',  dtype: 'f16', ...fixtures.crossEntropy, answers: undefined,
                                          inputs: { ...fixtures.crossEntropy.inputs, dOut: [2 ** 20] } },
  { name: 'every label ignored',          dtype: 'f16', shape: [2, 8], inputs: { labels: [-100, -100] } },
  { name: 'no rows',                      dtype: 'f16', shape: [0, 8] },
  { name: 'an odd vocabulary',            ...SUM, shape: [3, 50257] },
  { name: 'one row',                      ...SUM, shape: [7] },
  { name: 'large and masked logits',      ...SUM, shape: [2, 3], inputs: { logits: [10000, 10001, 9999, 0, -INF, 1], labels: [0, 2] } },
  { name: 'masks',                        ...MASKS, reduction: 'none' },
  { name: 'masks, summed',                ...MASKS, reduction: 'sum' },
  { name: 'masks, smoothed',              ...MASKS, reduction: 'none', labelSmoothing: 0.25 },
  { name: 'masks, all smoothing',         ...MASKS, reduction: 'none', labelSmoothing: 1 },
  shifted(2 ** 18, 4099),
  shifted(-(2 ** 18), 1000),
  shifted(2 ** 126, 1000),
  { name: 'a NaN',                        ...SUM, shape: [2, 3], inputs: { logits: [1, NAN, 2, 1, 2, 3], labels: [0, 0] } },
  { name: 'a NaN in an ignored row',      ...SUM, shape: [2, 2], inputs: { logits: [NAN, 1, 3, 3], labels: [-100, 1], dOut: [2] },
                                          answers: { out: [Math.LN2], dLogits: [0, 0, 1, -1] } },
];

export const crossEntropySuite: Suite<CrossEntropyCase> = {
  name: 'crossEntropy',
  operator: crossEntropyOperator,
  cases: CASES,
  prepare: prepareCrossEntropy,
};
