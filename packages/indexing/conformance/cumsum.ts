import { type DType, type Shape, vjp } from '@wgops/core';
import { DTYPES, isFloat } from '@wgops/core/internal';
import { FLOAT_DTYPES } from '@wgops/core/kernel';
import { type Case, type Expected, type Results, roundTo, type Suite, type Trial } from '@wgops/testing';
import { cumsum, cumsumOperator } from '../src/cumsum/cumsum.js';
import { fixtures, linesAlong, randomValues } from './ordering-inputs.js';

interface CumsumCase extends Case {
  readonly shape: Shape;
  readonly axis: number;
  readonly exclusive?: boolean;
  readonly reverse?: boolean;
  /** Terms and a cotangent whose sums are exact in f32, with those sums. Other cases take random ones. */
  readonly given?: Record<'x' | 'dOut' | 'out' | 'dx', number[]>;
}

// biome-ignore format: a table
const LAYOUTS: Record<string, Omit<CumsumCase, 'name' | 'dtype'> & { dtypes?: readonly DType[] }> = {
  'short odd rows':                { shape: [301, 7], axis: -1 },
  'long rows, exclusive':          { shape: [2, 5000], axis: 1, exclusive: true, dtypes: ['f32', 'f16', 'i32', 'bool'] },
  'even columns, in reverse':      { shape: [2, 300, 34], axis: 1, reverse: true, dtypes: ['f32', 'f16'] },
  'odd columns':                   { shape: [70, 33], axis: 0, dtypes: ['f32', 'bf16'] },
  'columns in three levels':       { shape: [4100, 17], axis: 0, exclusive: true, reverse: true, dtypes: ['f32'] },
  'lines of one':                  { shape: [3, 1, 3], axis: 1, dtypes: ['f32'] },
  'rank 0':                        { shape: [], axis: -1, dtypes: ['f32'] },
  'empty lines':                   { shape: [3, 0], axis: 1, dtypes: ['f32'] },
};

const ones = new Array(4096).fill(1);
const counts = ones.map((_, at) => roundTo('f16', at + 1));

const cases: CumsumCase[] = [
  ...Object.entries(LAYOUTS).flatMap(([name, { dtypes = DTYPES, ...layout }]) =>
    dtypes.map((dtype) => ({ name, dtype, ...layout })),
  ),
  ...fixtures.cumsum.flatMap(({ axis, sums, dx }) => {
    const given = { x: fixtures.terms.map(Number), dOut: fixtures.cotangent, out: sums.map(Number), dx };
    const name = `infinities and a NaN along axis ${axis}`;
    return FLOAT_DTYPES.map((dtype) => ({ name, dtype, shape: fixtures.shape, axis, given }));
  }),
  {
    name: 'ones past 2,048, rounded once',
    dtype: 'f16',
    shape: [ones.length],
    axis: 0,
    given: { x: ones, dOut: ones, out: counts, dx: counts.toReversed() },
  },
];

/** Some twenty f32 additions lead to each sum, at 2^-24 each; then comes one rounding of half a unit in the last place. */
const TOLERANCE: Partial<Record<DType, number>> = { f32: 1e-6, f16: 2 ** -11 + 1e-6, bf16: 2 ** -8 + 1e-6 };

function runningSums(terms: number[], { shape, dtype, axis, exclusive }: CumsumCase, reverse = false): number[] {
  const sums = [...terms];
  for (const line of linesAlong(shape, axis)) {
    let sum = 0;
    for (const at of reverse ? line.reverse() : line) {
      sum += terms[at];
      sums[at] = exclusive ? sum - terms[at] : sum;
    }
  }
  return isFloat(dtype) ? sums : sums.map((sum) => (dtype === 'u32' ? sum >>> 0 : sum | 0));
}

function prepare(testCase: CumsumCase): Trial {
  const { shape, dtype, axis, exclusive, reverse, given } = testCase;
  const [x, dOut] = given ? [given.x, given.dOut] : [0, 1].map((seed) => randomValues(shape, dtype, seed));
  const answer = (values: number[]): Expected => ({
    values,
    tolerance: given ? 0 : TOLERANCE[dtype],
    shape,
    dtype: dtype === 'bool' ? 'i32' : dtype,
  });
  return {
    expected: {
      out: answer(given?.out ?? runningSums(x, testCase, reverse)),
      ...(isFloat(dtype) && { dx: answer(given?.dx ?? runningSums(dOut, testCase, !reverse)) }),
    },
    run(context): Results {
      const options = { axis, exclusive, reverse };
      if (!isFloat(dtype)) return { out: cumsum(context.tensor(x, shape, dtype), options) };
      const { output, pullback } = vjp((input) => cumsum(input, options), [context.tensor(x, shape, dtype)]);
      return { out: output, dx: pullback(context.tensor(dOut, shape, dtype))[0] };
    },
  };
}

/** Its gradient is a `cumsum` too, so these cases cover every order. */
export const cumsumSuite: Suite<CumsumCase> = { name: 'cumsum', operator: cumsumOperator, cases, prepare };
