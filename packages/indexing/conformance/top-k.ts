import { type Shape, type Tensor, vjp } from '@wgops/core';
import { isFloat } from '@wgops/core/internal';
import type { Case, Results, Suite, Trial } from '@wgops/testing';
import { topK } from '../src/index.js';
import { topKOperator } from '../src/top-k/top-k.js';
import { fixtures, linesAlong, randomValues } from './ordering-inputs.js';
import selections from './selection-fixtures.json' with { type: 'json' };

interface TopKCase extends Case {
  readonly shape: Shape;
  readonly axis: number;
  readonly k: number;
  readonly largest?: boolean;
  /** PyTorch's answer for the fixtures' `x`. Other cases take random values. */
  readonly values?: readonly string[];
}

/** As a stable sort does, with NaN last. */
function compare(a: number, b: number): number {
  return a === b ? 0 : a - b || Number(Number.isNaN(a)) - Number(Number.isNaN(b));
}

function prepare({ dtype, shape, axis, k, largest = true, values }: TopKCase): Trial {
  const x = values ? fixtures.x.map(Number) : randomValues(shape, dtype, 0);
  const kept = shape.length === 0 ? [k] : shape.with(axis, k);
  const dOut = randomValues(kept, dtype, 1);
  const [lines, dx, indices, chosen] = [linesAlong(shape, axis), x.map(() => 0), [...dOut], [...dOut]];
  for (const [at, keptLine] of linesAlong(kept, axis).entries()) {
    const line = lines[at];
    const order = [...line.keys()].sort((a, b) => (largest ? -1 : 1) * compare(x[line[a]], x[line[b]]));
    for (const [place, to] of keptLine.entries()) {
      const from = line[order[place]];
      [indices[to], chosen[to], dx[from]] = [order[place], x[from], dOut[to]];
    }
  }
  return {
    expected: {
      values: { values: values?.map(Number) ?? chosen, shape: kept, dtype },
      indices: { values: indices, shape: kept, dtype: 'i32' },
      ...(isFloat(dtype) && { dx: { values: dx, shape, dtype } }),
    },
    run(context): Results {
      const choose = (input: Tensor): Record<string, Tensor> => ({ ...topK(input, k, { axis, largest }) });
      const { output, pullback } = vjp(choose, [context.tensor(x, shape, dtype)]);
      return { ...output, dx: isFloat(dtype) ? pullback({ values: context.tensor(dOut, kept, dtype) })[0] : undefined };
    },
  };
}

// biome-ignore format: a table
const CASES: TopKCase[] = [
  { name: 'a vocabulary',                    dtype: 'bf16', shape: [151_937], axis: 0, k: 50 },
  { name: 'many short rows',                 dtype: 'f32',  shape: [301, 60], axis: -1, k: 8 },
  { name: 'whole rows, the least first',     dtype: 'i32',  shape: [5, 7], axis: 1, k: 7, largest: false },
  { name: 'one of each long column',         dtype: 'f32',  shape: [2, 2100, 3], axis: 1, k: 1 },
  { name: 'a last chunk shorter than k',     dtype: 'u32',  shape: [2, 2051], axis: 1, k: 256 },
  { name: 'ties in every chunk',             dtype: 'bool', shape: [2, 4100], axis: 1, k: 3 },
  { name: 'a large k of long columns',       dtype: 'bf16', shape: [2, 9001, 2], axis: 1, k: 601 },
  { name: 'a large k, the least first',      dtype: 'f32',  shape: [3, 2500], axis: 1, k: 2100, largest: false },
  { name: 'a large k that ends among ties',  dtype: 'bool', shape: [9001], axis: 0, k: 300 },
  { name: 'rank 0',                          dtype: 'f32',  shape: [], axis: -1, k: 1 },
  { name: 'none',                            dtype: 'f32',  shape: [2, 3], axis: 1, k: 0 },
  { name: 'no lines',                        dtype: 'f32',  shape: [0, 3], axis: 1, k: 2 },
];

export const topKSuite: Suite<TopKCase> = {
  name: 'topK',
  operator: topKOperator,
  cases: [
    ...CASES,
    ...selections.topK.flatMap((torch) =>
      (['f32', 'f16'] as const).map((dtype) => {
        const name = `NaNs, infinities, zeros and ties along axis ${torch.axis}`;
        return { name, dtype, shape: fixtures.shape, ...torch };
      }),
    ),
  ],
  prepare,
};
