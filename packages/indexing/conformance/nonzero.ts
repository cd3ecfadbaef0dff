import type { Shape } from '@wgops/core';
import { DTYPES, sizeOf } from '@wgops/core/internal';
import { countNonzeroOperator, FLOAT_DTYPES } from '@wgops/core/kernel';
import { type Case, integers, type Results, type Suite, type Trial } from '@wgops/testing';
import { nonzero } from '../src/nonzero/nonzero.js';
import { fixtures, randomValues } from './ordering-inputs.js';

interface NonzeroCase extends Case {
  readonly shape: Shape;
  /** The values and their coordinates. Other cases take random values, of which most are made zero. */
  readonly given?: readonly [x: number[], coordinates: number[][]];
}

// biome-ignore format: a table
const cases: NonzeroCase[] = [
  ...DTYPES.map((dtype) => ({ name: 'three axes', dtype, shape: [5, 3, 31] })),
  ...FLOAT_DTYPES.map((dtype) => ({
    name: 'NaNs and both zeros', dtype, shape: fixtures.shape, given: [fixtures.x.map(Number), fixtures.nonzero] as const,
  })),
  { name: 'long rows',         dtype: 'bool', shape: [3, 7001] },
  { name: 'subnormals',        dtype: 'f32',  shape: [3],    given: [[2 ** -149, -0, -(2 ** -149)], [[0, 2]]] },
  { name: 'subnormals',        dtype: 'f16',  shape: [3],    given: [[2 ** -24, -0, -(2 ** -24)], [[0, 2]]] },
  { name: 'only the sign bit', dtype: 'i32',  shape: [2],    given: [[0, -(2 ** 31)], [[1]]] },
  { name: 'all zero',          dtype: 'f32',  shape: [2, 1], given: [[0, 0], [[], []]] },
  { name: 'empty',             dtype: 'f32',  shape: [2, 0], given: [[], [[], []]] },
  { name: 'rank 0',            dtype: 'f32',  shape: [],     given: [[5], [[0]]] },
];

function randomProblem({ shape, dtype }: NonzeroCase): NonNullable<NonzeroCase['given']> {
  const draws = integers(sizeOf(shape), 1, 0, 2);
  const x = randomValues(shape, dtype, 0).map((value, at) => (draws[at] === 0 ? value : 0));
  const everywhere = shape.reduce<number[][]>(
    (outers, length) => outers.flatMap((outer) => Array.from({ length }, (_, at) => [...outer, at])),
    [[]],
  );
  const found = everywhere.filter((_, at) => x[at] !== 0);
  return [x, shape.map((_, axis) => found.map((coordinates) => coordinates[axis]))];
}

function prepare(testCase: NonzeroCase): Trial {
  const [x, coordinates] = testCase.given ?? randomProblem(testCase);
  const answers = coordinates.map((values, axis) => [`axis ${axis}`, { values, shape: [values.length], dtype: 'i32' }]);
  return {
    expected: Object.fromEntries(answers),
    async run(context): Promise<Results> {
      const results = await nonzero(context.tensor(x, testCase.shape, testCase.dtype));
      return Object.fromEntries(results.map((result, axis) => [`axis ${axis}`, result]));
    },
  };
}

export const nonzeroSuite: Suite<NonzeroCase> = { name: 'nonzero', operator: countNonzeroOperator, cases, prepare };
