import { type DType, type Shape, type Tensor, vjp } from '@wgops/core';
import { DTYPES, isFloat } from '@wgops/core/internal';
import { FLOAT_DTYPES } from '@wgops/core/kernel';
import type { Case, Expected, Results, Suite, Trial } from '@wgops/testing';
import { argsortOperator } from '../src/sort/order.js';
import { reorderOperator } from '../src/sort/reorder.js';
import { argsort, sort } from '../src/sort/sort.js';
import { fixtures, linesAlong, randomValues } from './ordering-inputs.js';

interface SortCase extends Case {
  readonly shape: Shape;
  readonly axis: number;
  readonly descending?: boolean;
  /** PyTorch's answers for the fixtures' `x`. Other cases take JavaScript's stable sort of random values. */
  readonly torch?: { readonly order: number[]; readonly dx: number[] };
}

// biome-ignore format: a table
const LAYOUTS: Record<string, Omit<SortCase, 'name' | 'dtype'> & { dtypes?: readonly DType[] }> = {
  'many short rows':              { shape: [301, 7], axis: -1 },
  'one long row, descending':     { shape: [5001], axis: 0, descending: true },
  'long columns':                 { shape: [2, 2100, 3], axis: 1, dtypes: ['f32', 'bf16'] },
  'rows that fill a workgroup':   { shape: [3, 2048], axis: 1, descending: true, dtypes: ['f32'] },
  'lines of one':                 { shape: [3, 1, 3], axis: 1, dtypes: ['f16'] },
  'rank 0':                       { shape: [], axis: -1, dtypes: ['f32'] },
  'empty lines':                  { shape: [3, 0], axis: 1, dtypes: ['f32'] },
  'no lines':                     { shape: [3, 0], axis: 0, dtypes: ['f32'] },
};

const cases: SortCase[] = [
  ...Object.entries(LAYOUTS).flatMap(([name, { dtypes = DTYPES, ...layout }]) =>
    dtypes.map((dtype) => ({ name, dtype, ...layout })),
  ),
  ...fixtures.sort.flatMap(({ axis, descending, ...torch }) =>
    FLOAT_DTYPES.map((dtype) => {
      const name = `NaNs, infinities, zeros and ties along axis ${axis}`;
      return { name, dtype, shape: fixtures.shape, axis, descending, torch };
    }),
  ),
];

/** The values, the order within each line, and the flat index that each sorted value comes from. */
function solve({ shape, dtype, axis, descending, torch }: SortCase): Record<'x' | 'order' | 'sources', number[]> {
  const x = torch ? fixtures.x.map(Number) : randomValues(shape, dtype, 0);
  const [order, sources] = [[...x], [...x]];
  for (const line of linesAlong(shape, axis)) {
    const places = torch
      ? line.map((at) => torch.order[at])
      : [...line.keys()].sort((a, b) => (descending ? -1 : 1) * (x[line[a]] - x[line[b]]));
    for (const [place, at] of line.entries()) [order[at], sources[at]] = [places[place], line[places[place]]];
  }
  return { x, order, sources };
}

function prepareArgsort(testCase: SortCase): Trial {
  const { shape, dtype, axis, descending } = testCase;
  const { x, order } = solve(testCase);
  return {
    expected: { order: { values: order, shape, dtype: 'i32' } },
    run: (context) => ({ order: argsort(context.tensor(x, shape, dtype), { axis, descending }) }),
  };
}

function prepareSort(testCase: SortCase): Trial {
  const { shape, dtype, axis, descending, torch } = testCase;
  const { x, sources } = solve(testCase);
  const dOut = torch ? fixtures.cotangent : randomValues(shape, dtype, 1);
  const ddx = randomValues(shape, dtype, 2);
  const dx = [...dOut];
  for (const [at, source] of sources.entries()) dx[source] = dOut[at];
  const answer = (values: number[]): Expected => ({ values, shape, dtype });
  return {
    expected: {
      out: answer(sources.map((at) => x[at])),
      ...(isFloat(dtype) && { dx: answer(torch?.dx ?? dx), ddOut: answer(sources.map((at) => ddx[at])) }),
    },
    run(context): Results {
      const tensor = (values: number[]): Tensor => context.tensor(values, shape, dtype);
      if (!isFloat(dtype)) return { out: sort(tensor(x), { axis, descending }) };
      const first = vjp((input) => sort(input, { axis, descending }), [tensor(x)]);
      const second = vjp((cotangent) => first.pullback(cotangent)[0] as Tensor, [tensor(dOut)]);
      return { out: first.output, dx: second.output, ddOut: second.pullback(tensor(ddx))[0] };
    },
  };
}

export const argsortSuite: Suite<SortCase> = {
  name: 'argsort',
  operator: argsortOperator,
  cases,
  prepare: prepareArgsort,
};

/** With its first and second gradients. */
export const sortSuite: Suite<SortCase> = { name: 'sort', operator: reorderOperator, cases, prepare: prepareSort };
