import { type FloatDType, type Shape, type Tensor, vjp } from '@wgops/core';
import { type Case, type Expected, integers, normals, type Suite, sizeOf, type Trial } from '@wgops/testing';
import { type LinearCrossEntropyOptions, linearCrossEntropy } from '../src/index.js';
import { linearCrossEntropyOperator } from '../src/kernel.js';
import { crossEntropyAnswers } from './cross-entropy.js';
import fixtures from './fixtures.json' with { type: 'json' };
import { ARITHMETIC, ROUNDING, type Values } from './reference.js';

type Inputs = Readonly<Record<'hidden' | 'weight' | 'labels' | 'dOut', Values>>;
type Answers = Readonly<Record<'out' | 'dHidden' | 'dWeight', Values>>;

export interface LinearCase extends Case, Omit<LinearCrossEntropyOptions, 'out'> {
  readonly dtype: FloatDType;
  /** Of `hidden`. */
  readonly shape: Shape;
  readonly classes: number;
  /** The operand that is not differentiated. */
  readonly frozen?: 'hidden' | 'weight';
  /** In place of random values, and of the reference's answers. */
  readonly inputs?: Partial<Inputs>;
  readonly answers?: Answers;
}

/** All the logits in float64, the unfused loss, and the chain rule. */
function answersOf(call: LinearCase, { hidden, weight, labels, dOut }: Inputs): Answers {
  const { shape, classes, softcap } = call;
  const width = shape[shape.length - 1];
  const forEachTerm = (visit: (logit: number, ofHidden: number, ofWeight: number) => void): void => {
    for (let logit = 0; logit < labels.length * classes; logit++) {
      const [token, column] = [Math.floor(logit / classes), logit % classes];
      for (let at = 0; at < width; at++) visit(logit, token * width + at, column * width + at);
    }
  };
  const raw = new Float64Array(labels.length * classes);
  forEachTerm((logit, ofHidden, ofWeight) => {
    raw[logit] += hidden[ofHidden] * weight[ofWeight];
  });
  const logits = softcap ? raw.map((logit) => softcap * Math.tanh(logit / softcap)) : raw;
  const unfused = { ...call, shape: [labels.length, classes], inputs: undefined, answers: undefined };
  const { out, dLogits } = crossEntropyAnswers(unfused, { logits, labels, dOut });
  const dRaw = raw.map((logit, at) => dLogits[at] / (softcap ? Math.cosh(logit / softcap) ** 2 : 1));
  const [dHidden, dWeight] = [new Float64Array(hidden.length), new Float64Array(weight.length)];
  forEachTerm((logit, ofHidden, ofWeight) => {
    dHidden[ofHidden] += dRaw[logit] * weight[ofWeight];
    dWeight[ofWeight] += dRaw[logit] * hidden[ofHidden];
  });
  return { out, dHidden, dWeight };
}

function prepare(testCase: LinearCase): Trial {
  const { dtype, shape, classes, frozen, ignoreIndex, reduction, labelSmoothing, softcap, chunkSize } = testCase;
  const [labelShape, weightShape] = [shape.slice(0, -1), [classes, shape[shape.length - 1]]];
  const outShape = reduction === 'none' ? labelShape : [];
  const drawn = integers(sizeOf(labelShape), 1, 0, classes - 1);
  const inputs = {
    hidden: normals(sizeOf(shape), 0, { dtype }),
    weight: normals(sizeOf(weightShape), 3, { dtype, scale: 0.5 }),
    labels: drawn.map((label, at) => (at % 5 === 1 ? (ignoreIndex ?? -100) : label)),
    dOut: normals(sizeOf(outShape), 2),
    ...testCase.inputs,
  };
  const answers = testCase.answers ?? answersOf(testCase, inputs);
  // The logits' gradient is rounded as an operand of a product, and then the result is.
  const tolerance = 2 * (ROUNDING[dtype] + ARITHMETIC);
  const expected: Record<string, Expected> = {
    out: { values: answers.out, shape: outShape, dtype: 'f32', tolerance: 2 * ARITHMETIC },
  };
  if (frozen !== 'hidden') expected.dHidden = { values: answers.dHidden, shape, dtype, tolerance };
  if (frozen !== 'weight') expected.dWeight = { values: answers.dWeight, shape: weightShape, dtype, tolerance };
  return {
    expected,
    run: (context) => {
      const operands = {
        hidden: context.tensor(new Float32Array(inputs.hidden), shape, dtype),
        weight: context.tensor(new Float32Array(inputs.weight), weightShape, dtype),
      };
      const labels = context.tensor(new Int32Array(inputs.labels), labelShape, 'i32');
      const options = { ignoreIndex, reduction, labelSmoothing, softcap, chunkSize };
      const loss = (traced: typeof operands): Tensor<'f32'> => {
        const [hidden, weight] = (['hidden', 'weight'] as const).map(
          (name) => (name === frozen ? operands : traced)[name],
        );
        return linearCrossEntropy(hidden, weight, labels, options);
      };
      const { output, pullback } = vjp(loss, [operands]);
      const [{ hidden, weight }] = pullback(context.tensor(new Float32Array(inputs.dOut), outShape));
      return { out: output, dHidden: hidden, dWeight: weight };
    },
  };
}

const CAPPED = { ...fixtures.cappedLinearCrossEntropy, reduction: 'none', chunkSize: 4 } as const;
const SMALL = { dtype: 'f16', shape: [2, 8], classes: 16 } as const;
const { NaN: NAN } = Number;

// biome-ignore format: a table
const CASES: readonly LinearCase[] = [
  { name: 'PyTorch',                       dtype: 'f16', ...fixtures.linearCrossEntropy, chunkSize: 2 },
  { name: 'PyTorch, capped and smoothed',  dtype: 'bf16', ...CAPPED },
  { name: 'a cap far above the logits',    dtype: 'bf16', ...CAPPED, softcap: 1e6, answers: undefined },
  { name: 'a cap far below the logits',    dtype: 'bf16', ...CAPPED, softcap: 0.05, answers: undefined },
  { name: 'odd lengths',                   dtype: 'f32', shape: [11, 5], classes: 33, reduction: 'sum' },
  { name: 'a frozen weight',               dtype: 'f16', shape: [3, 40, 16], classes: 256, frozen: 'weight', inputs: { dOut: [64] } },
  { name: 'a frozen input',                dtype: 'f16', shape: [40, 16], classes: 256, frozen: 'hidden' },
  { name: 'small probabilities',           dtype: 'f16', shape: [4, 8], classes: 65_536, inputs: { dOut: [1024] } },
  { name: 'cotangents beyond f16',         ...SMALL, reduction: 'none',
                                           inputs: { labels: [3, 4], dOut: [1e5, -3e4], hidden: normals(16, 0, { dtype: 'f16', scale: 0.05 }),
                                                     weight: normals(128, 1, { dtype: 'f16', scale: 0.05 }) } },
  { name: 'cotangents of zero',            ...SMALL, reduction: 'none', inputs: { dOut: [0, 0] } },
  { name: 'every label ignored',           ...SMALL, inputs: { labels: [-100, -100] } },
  { name: 'no tokens',                     ...SMALL, shape: [0, 8] },
  { name: 'a NaN in an ignored token',     dtype: 'f32', shape: [2, 1], classes: 2, reduction: 'sum',
                                           inputs: { hidden: [NAN, 1], weight: [3, 3], labels: [-100, 1], dOut: [2] },
                                           answers: { out: [Math.LN2], dHidden: [0, 0], dWeight: [1, -1] } },
];

export const linearCrossEntropySuite: Suite<LinearCase> = {
  name: 'linearCrossEntropy',
  operator: linearCrossEntropyOperator,
  cases: CASES,
  prepare,
};
