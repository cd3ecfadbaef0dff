import { type FloatDType, type Shape, type Tensor, vjp } from '@wgops/core';
import { isFloat } from '@wgops/core/internal';
import { type Case, integers, normals, type Results, type Suite, sizeOf, type Trial } from '@wgops/testing';
import { max, min } from '../src/index.js';
import { extremumOperator } from '../src/reduce/extremum-operator.js';
import { tiesOperator } from '../src/reduce/ties-operator.js';
import { coordinatesOf, indexIn, toleranceOf } from './arrays.js';

interface ExtremumCase extends Case {
  readonly which: 'max' | 'min';
  readonly shape: Shape;
  readonly axis: readonly number[];
  /** In place of random values, which are few enough to tie. */
  readonly x?: readonly number[];
}

const [INF, NAN] = [Number.POSITIVE_INFINITY, Number.NaN];
const SPECIAL = [1, NAN, INF, -INF, -INF, -INF, 0, -0, -1, INF, 2, INF, 0, 3, -0];

// biome-ignore format: a table
const CASES: ExtremumCase[] = [
  { name: 'odd rows',                 dtype: 'bf16', which: 'max', shape: [9, 301], axis: [1] },
  { name: 'all of a long vector',     dtype: 'f32',  which: 'min', shape: [20_001], axis: [0] },
  { name: 'the first and third axes', dtype: 'f16',  which: 'min', shape: [4, 3, 5, 8], axis: [0, 2] },
  { name: 'NaNs, infinities and zeros, for max', dtype: 'f32', which: 'max', shape: [5, 3], axis: [1], x: SPECIAL },
  { name: 'NaNs, infinities and zeros, for min', dtype: 'f32', which: 'min', shape: [5, 3], axis: [1], x: SPECIAL },
  { name: 'the ends of the range',    dtype: 'i32',  which: 'min', shape: [2, 2], axis: [0], x: [-(2 ** 31), 2 ** 31 - 1, 5, 2 ** 31 - 1] },
  { name: 'the ends of the range',    dtype: 'u32',  which: 'max', shape: [2, 2], axis: [1], x: [0, 0, 2 ** 32 - 1, 7] },
  { name: 'rank 0',                   dtype: 'f32',  which: 'max', shape: [], axis: [] },
  { name: 'no results',               dtype: 'f32',  which: 'max', shape: [0, 3], axis: [1] },
];

/** The values, the result that each belongs to, and the results. */
function solve({ which, shape, axis, x: given }: ExtremumCase): Record<'x' | 'kept' | 'targets' | 'out', number[]> {
  const x = given ? [...given] : integers(sizeOf(shape), 0, -20, 20).map((value) => value / 4);
  const kept = shape.map((length, at) => (axis.includes(at) ? 1 : length));
  const targets = coordinatesOf(shape).map((coordinates) => indexIn(kept, coordinates));
  const out: number[] = [];
  for (const [at, target] of targets.entries()) out[target] = Math[which](out[target] ?? x[at], x[at]);
  return { x, kept, targets, out };
}

function reduce({ which, axis }: ExtremumCase, x: Tensor): Tensor {
  return { max, min }[which](x as Tensor<'f32'>, { axis, keepDims: true });
}

function prepare(testCase: ExtremumCase): Trial {
  const { dtype, shape } = testCase;
  const { x, kept, out } = solve(testCase);
  return {
    expected: { out: { values: out, shape: kept, dtype } },
    run: (context) => ({ out: reduce(testCase, context.tensor(x, shape, dtype)) }),
  };
}

function prepareGradients(testCase: ExtremumCase): Trial {
  const { shape } = testCase;
  const dtype = testCase.dtype as FloatDType;
  const { x, kept, targets, out } = solve(testCase);
  const [dOut, ddx] = [normals(out.length, 1, { dtype }), normals(x.length, 2, { dtype })];
  const [counts, ddOut] = [out.map(() => 0), out.map(() => 0)];
  for (const [at, target] of targets.entries()) counts[target] += Number(x[at] === out[target]);
  // Under a NaN these are 0 / 0.
  const weights = targets.map((target, at) => Number(x[at] === out[target]) / counts[target]);
  for (const [at, target] of targets.entries()) ddOut[target] += weights[at] * ddx[at];
  return {
    expected: {
      dx: { values: weights.map((weight, at) => weight * dOut[targets[at]]), shape, tolerance: toleranceOf(dtype, 1) },
      ddOut: { values: ddOut, shape: kept, tolerance: toleranceOf(dtype, Math.max(0, ...counts)) },
    },
    run(context): Results {
      const { pullback } = vjp((y) => reduce(testCase, y), [context.tensor(x, shape, dtype)]);
      const second = vjp((cotangent) => pullback(cotangent)[0] as Tensor, [context.tensor(dOut, kept, dtype)]);
      return { dx: second.output, ddOut: second.pullback(context.tensor(ddx, shape, dtype))[0] };
    },
  };
}

export const extremumSuite: Suite<ExtremumCase> = {
  name: 'extremum',
  operator: extremumOperator,
  cases: CASES,
  prepare,
};

/** The first and second gradients. */
export const tiesSuite: Suite<ExtremumCase> = {
  name: 'extremumGradient',
  operator: tiesOperator,
  cases: CASES.filter(({ dtype }) => isFloat(dtype)),
  prepare: prepareGradients,
};
