import { type FloatDType, type Shape, vjp } from '@wgops/core';
import { type Case, type Expected, normals, type Suite, sizeOf, type Trial } from '@wgops/testing';
import { spectralNorm } from '../src/index.js';
import { spectralNormOperator } from '../src/spectral-norm/spectral-norm.js';
import fixtures from './fixtures.json' with { type: 'json' };
import {
  ARITHMETIC,
  ROUNDING,
  type SpectralAnswers,
  type SpectralInputs,
  spectralAnswers,
  type Values,
} from './reference.js';

export interface SpectralCase extends Case {
  readonly dtype: FloatDType;
  readonly shape: Shape;
  readonly dim?: number;
  readonly powerIters?: number;
  readonly eps?: number;
  /** Powers of two that multiply the random `w`, and the random `dOut`. */
  readonly scale?: number;
  readonly dOutScale?: number;
  /** In place of random values, and of the reference's answers. */
  readonly inputs?: Partial<SpectralInputs>;
  readonly answers?: Partial<SpectralAnswers>;
}

function prepareSpectral(testCase: SpectralCase): Trial {
  const { dtype, shape, dim = 0, powerIters = 1, eps, scale = 1, dOutScale = 1 } = testCase;
  const height = shape.at(dim) ?? 1;
  const width = sizeOf(shape.toSpliced(dim, 1));
  const inputs = {
    w: normals(sizeOf(shape), 0, { dtype }).map((value) => value * scale),
    dOut: normals(sizeOf(shape), 1, { dtype }).map((value) => value * dOutScale),
    u: normals(height, 2),
    v: normals(width, 3),
    ...testCase.inputs,
  };
  const answers = { ...spectralAnswers(shape, dim, powerIters, inputs, eps), ...testCase.answers };
  const answer = (values: Values, shape: Shape, dtype: FloatDType): Expected => {
    return { values, shape, dtype, tolerance: ROUNDING[dtype] + ARITHMETIC };
  };
  return {
    expected: {
      weight: answer(answers.weight, shape, dtype),
      u: answer(answers.u, [height], 'f32'),
      v: answer(answers.v, [width], 'f32'),
      sigma: answer(answers.sigma, [], 'f32'),
      // For a weight of one element, the gradient's two terms cancel.
      dw: { ...answer(answers.dw, shape, dtype), floor: Math.abs(inputs.dOut[0] / answers.sigma[0]) || 0 },
      uGiven: { values: inputs.u },
      vGiven: { values: inputs.v },
    },
    run: (context) => {
      const [w, dOut] = [inputs.w, inputs.dOut].map((values) => context.tensor(new Float32Array(values), shape, dtype));
      const [u, v] = [inputs.u, inputs.v].map((values) => context.tensor(new Float32Array(values), [values.length]));
      const { output, pullback } = vjp((w) => spectralNorm(w, u, v, { dim, powerIters, eps }), [w]);
      const [dw] = pullback({ weight: dOut });
      return { ...output, dw, uGiven: u, vGiven: v };
    },
  };
}

const BY_HAND = {
  shape: [2, 2],
  inputs: { w: [1, 2, 3, 4], u: [1, 0], v: [1, 0], dOut: [1, 0, 0, 0] },
  answers: {
    sigma: [5.40370243],
    v: [0.4472136, 0.89442719],
    u: [0.41380294, 0.91036648],
    dw: [0.17872069, -0.01267523, -0.01394275, -0.0278855],
  },
};

const ZEROS = [0, 0, 0, 0, 0, 0];
const ZERO_WEIGHT = {
  shape: [2, 3],
  inputs: { w: ZEROS, u: [1, 2], v: [3, 4, 5], dOut: [0, 1, 2, 3, 4, 5] },
  answers: { weight: ZEROS, dw: ZEROS, sigma: [0], u: [1, 2], v: [3, 4, 5] },
};

const VECTORS = { u: [1, 2], v: [3, 4, 5] };
const NAN_WEIGHT = { shape: [2, 3], inputs: { w: [1, 2, 3, 4, Number.NaN, 6], ...VECTORS }, answers: VECTORS };
const EMPTY = { shape: [0, 3], inputs: { v: [3, 4, 5] }, answers: { v: [3, 4, 5], sigma: [0] } };

const LONG = { w: [3, ...new Array(1030).fill(0), 4], v: new Array(516).fill(1), dOut: normals(1032, 1) };
/** `Wᵀu` has no direction, so `v` stays. `Wv` is then [3, 4]. */
const ZERO_U = {
  shape: [2, 516],
  inputs: { ...LONG, u: [0, 0] },
  answers: spectralAnswers([2, 516], 0, 0, { ...LONG, u: [0.6, 0.8] }),
};
const LONG_NAN = {
  shape: [2, 516],
  inputs: { ...LONG, w: LONG.w.with(7, Number.NaN), u: [1, 2] },
  answers: { u: [1, 2], v: LONG.v },
};

/** Squares overflow f32, and so does the weight times its cotangent; or they underflow. */
const SCALES = [
  { label: '2^70', scale: 2 ** 70, dOutScale: 2 ** 70 },
  { label: '2^-90', scale: 2 ** -90, dOutScale: 2 ** -60, eps: 0 },
];
const SCALED = SCALES.flatMap(({ label, ...scales }) =>
  [
    [7, 5],
    [9, 2100],
    [12, 20000],
  ].map(
    (shape): SpectralCase => ({
      name: `${shape.join(' by ')} times ${label}`,
      dtype: 'f32',
      shape,
      powerIters: 2,
      ...scales,
    }),
  ),
);

/** The reciprocal of `sigma` is subnormal. */
function largest(shape: Shape): SpectralCase {
  const w = new Array(sizeOf(shape))
    .fill(0)
    .with(0, 2 ** 127)
    .with(1, 2 ** 127)
    .with(-1, 2 ** 126);
  return {
    name: `${shape.join(' by ')}, near the largest`,
    dtype: 'f32',
    shape,
    dOutScale: 2 ** 60,
    inputs: { w, u: [1, 0] },
  };
}

// biome-ignore format: a table
const CASES: readonly SpectralCase[] = [
  { name: 'a worked example',     dtype: 'f32', ...BY_HAND },
  { name: 'PyTorch, dim 1',       dtype: 'f32', ...fixtures.spectralNorm },
  { name: 'PyTorch, dim 1',       dtype: 'f16', ...fixtures.spectralNorm },
  { name: 'a zero weight',        dtype: 'f32', ...ZERO_WEIGHT },
  { name: 'a zero weight, no iterations', dtype: 'f32', ...ZERO_WEIGHT, powerIters: 0 },
  { name: 'a NaN',                dtype: 'f32', ...NAN_WEIGHT },
  { name: 'empty',                dtype: 'f32', ...EMPTY },
  { name: 'no iterations',        dtype: 'f32', shape: [2, 3], powerIters: 0, inputs: { u: [1, 2], v: [3, 0, -1] } },
  { name: 'three iterations',     dtype: 'f32', shape: [7, 5], powerIters: 3 },
  { name: 'rank 0',               dtype: 'f32', shape: [] },
  { name: 'rank 1',               dtype: 'f32', shape: [9] },
  ...[0, 1, 2, -1].map((dim): SpectralCase => ({ name: `rank 4, dim ${dim}`, dtype: 'f32', shape: [5, 6, 2, 3], dim })),
  { name: 'a middle axis',        dtype: 'f32', shape: [3, 300, 20], dim: 1 },
  { name: 'the last axis',        dtype: 'f32', shape: [1100, 12], dim: 1 },
  { name: 'square',               dtype: 'bf16', shape: [264, 264] },
  { name: 'long rows',            dtype: 'f32', shape: [9, 2100], powerIters: 2 },
  { name: 'long rows',            dtype: 'bf16', shape: [5, 4, 130] },
  { name: 'long rows, u of zeros', dtype: 'f32', ...ZERO_U },
  { name: 'long rows with a NaN', dtype: 'f32', ...LONG_NAN },
  ...SCALED,
  largest([2, 3]),
  largest([2, 516]),
  { name: 'tall',                 dtype: 'f32', shape: [20000, 12] },
  { name: 'wide',                 dtype: 'f32', shape: [12, 20000] },
];

export const spectralNormSuite: Suite<SpectralCase> = {
  name: 'spectralNorm',
  operator: spectralNormOperator,
  cases: CASES,
  prepare: prepareSpectral,
};
