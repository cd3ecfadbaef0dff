import type { Shape } from '@wgops/core';
import { FLOAT_DTYPES } from '@wgops/core/kernel';
import type { Case, Suite, Trial } from '@wgops/testing';
import { argmaxOperator } from '../src/argmax/argmax.js';
import { argmax } from '../src/index.js';
import { fixtures, linesAlong, randomValues } from './ordering-inputs.js';
import selections from './selection-fixtures.json' with { type: 'json' };

interface ArgmaxCase extends Case {
  readonly shape: Shape;
  readonly axis: number;
  /** PyTorch's answer for the fixtures' `x`. Other cases take a loop over random values. */
  readonly indices?: readonly number[];
}

function prepare({ dtype, shape, axis, indices }: ArgmaxCase): Trial {
  const x = indices ? fixtures.x.map(Number) : randomValues(shape, dtype, 0);
  const firstGreatest = (line: number[]): number =>
    line.reduce((best, at, place) => (x[at] > x[line[best]] ? place : best), 0);
  const values = indices ?? linesAlong(shape, axis).map(firstGreatest);
  return {
    expected: { out: { values, shape: shape.toSpliced(axis, 1), dtype: 'i32' } },
    run: (context) => ({ out: argmax(context.tensor(x, shape, dtype), { axis }) }),
  };
}

export const argmaxSuite: Suite<ArgmaxCase> = {
  name: 'argmax',
  operator: argmaxOperator,
  cases: [
    { name: 'a vocabulary', dtype: 'bf16', shape: [151_937], axis: -1 },
    { name: 'long columns', dtype: 'bf16', shape: [2, 1100, 37], axis: 1 },
    { name: 'ties in every chunk', dtype: 'bool', shape: [3, 9001], axis: 1 },
    { name: 'many short rows', dtype: 'i32', shape: [301, 67], axis: -1 },
    { name: 'three columns', dtype: 'u32', shape: [5, 70, 3], axis: 1 },
    { name: 'rank 0', dtype: 'f32', shape: [], axis: -1 },
    { name: 'no lines', dtype: 'f32', shape: [0, 3], axis: 1 },
    ...selections.argmax.flatMap(({ axis, indices }) =>
      FLOAT_DTYPES.map((dtype) => {
        const name = `NaNs, infinities, zeros and ties along axis ${axis}`;
        return { name, dtype, shape: fixtures.shape, axis, indices };
      }),
    ),
  ],
  prepare,
};
