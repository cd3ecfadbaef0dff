import { type FloatDType, type Shape, vjp } from '@wgops/core';
import { FLOAT_DTYPES } from '@wgops/core/kernel';
import { type Case, normals, type Suite, sizeOf, type Trial } from '@wgops/testing';
import { mean } from '../src/index.js';
import { meanOperator } from '../src/reduce/mean-operator.js';
import { coordinatesOf, indexIn, toleranceOf } from './arrays.js';

interface MeanCase extends Case {
  readonly dtype: FloatDType;
  readonly shape: Shape;
  readonly axis: readonly number[];
  /** In place of random values. */
  readonly fill?: number;
}

// biome-ignore format: a table
const ROWS: Record<string, Omit<MeanCase, 'name' | 'dtype'>> = {
  'odd rows':                 { shape: [9, 301], axis: [1] },
  'the first and last axes':  { shape: [4, 9, 5], axis: [0, 2] },
  'a sum past the largest half': { shape: [301], axis: [0], fill: 1024 },
  'nothing':                  { shape: [3, 0], axis: [1] },
};

function prepare({ dtype, shape, axis, fill }: MeanCase): Trial {
  const kept = shape.map((length, at) => (axis.includes(at) ? 1 : length));
  const result = shape.filter((_, at) => !axis.includes(at));
  const terms = sizeOf(axis.map((at) => shape[at]));
  const x = normals(sizeOf(shape), 0, { dtype }).map((value) => fill ?? value);
  const dOut = normals(sizeOf(kept), 1, { dtype });
  const targets = coordinatesOf(shape).map((coordinates) => indexIn(kept, coordinates));
  const sums = new Float64Array(dOut.length);
  for (const [at, target] of targets.entries()) sums[target] += x[at];
  return {
    expected: {
      out: { values: sums.map((sum) => sum / terms), shape: result, dtype, tolerance: toleranceOf(dtype, terms) },
      dx: { values: targets.map((target) => dOut[target] / terms), shape, dtype, tolerance: toleranceOf(dtype, 1) },
    },
    run: (context) => {
      const { output, pullback } = vjp((y) => mean(y, { axis }), [context.tensor(x, shape, dtype)]);
      return { out: output, dx: pullback(context.tensor(dOut, result, dtype))[0] };
    },
  };
}

export const meanSuite: Suite<MeanCase> = {
  name: 'mean',
  operator: meanOperator,
  cases: FLOAT_DTYPES.flatMap((dtype) => Object.entries(ROWS).map(([name, row]) => ({ name, dtype, ...row }))),
  prepare,
};
