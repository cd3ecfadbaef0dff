import type { DType, FloatDType } from '@wgops/core';
import { DTYPES } from '@wgops/core/internal';
import { type Case, integers, isFloat, normals, type Results, roundTo, type Suite, type Trial } from '@wgops/testing';
import { rowTable, sumRows, sumRowsOperator } from '../src/parallel/sum-rows.js';

interface SumRowsCase extends Case {
  readonly to?: FloatDType;
  readonly outer: number;
  readonly inner: number;
  /** The rows of the held and of the received tensor. */
  readonly rows: readonly [held: number, received: number];
  /** The terms of each output row. */
  readonly terms: readonly (readonly number[])[];
  /** Both tensors' elements; random by default. */
  readonly values?: readonly [held: number[], received: number[]];
}

function randomValues(count: number, seed: number, dtype: DType): number[] {
  if (isFloat(dtype)) return Array.from(normals(count, seed, { dtype }));
  const [min, max] = { i32: [-(2 ** 31), 2 ** 31 - 1], u32: [0, 2 ** 32 - 1], bool: [0, 1] }[dtype];
  return integers(count, seed, min, max);
}

function prepare({ dtype, to, outer, inner, rows, terms, values }: SumRowsCase): Trial {
  const data = values ?? rows.map((count, seed) => randomValues(outer * count * inner, seed, dtype));
  const result = to ?? dtype;
  const sums: number[] = [];
  for (let plane = 0; plane < outer; plane++) {
    for (const list of terms) {
      for (let column = 0; column < inner; column++) {
        const addends = list.map((term) => {
          const side = term < rows[0] ? 0 : 1;
          return data[side][(plane * rows[side] + term - side * rows[0]) * inner + column];
        });
        const sum = addends.length > 0 ? addends.reduce((total, addend) => roundTo('f32', total + addend)) : 0;
        sums.push(isFloat(result) ? roundTo(result, sum) : sum);
      }
    }
  }
  const table = rowTable(terms.length, (add) => {
    for (const [row, list] of terms.entries()) for (const term of list) add(row, term);
  });
  return {
    expected: { out: { values: sums, shape: [outer, terms.length, inner], dtype: result } },
    run(context): Results {
      const [held, received] = rows.map((count, side) => context.tensor(data[side], [outer, count, inner], dtype));
      return { out: sumRows('sumRows', held, received, table, result) };
    },
  };
}

const ONE = { outer: 1, inner: 1 };
const SUMS = Array.from({ length: 300 }, (_, row) => integers(row % 7, row, 0, 89));

// biome-ignore format: a table
const CASES: SumRowsCase[] = [
  ...DTYPES.flatMap((dtype): SumRowsCase[] => [
    { name: 'copies of odd rows from both sides', dtype, outer: 3, inner: 5, rows: [4, 3], terms: [[6], [0], [], [3], [4], [0], [5]] },
    { name: 'nothing held', dtype, outer: 2, inner: 3, rows: [0, 2], terms: [[1], [0]] },
    { name: 'nothing to read', dtype, ...ONE, rows: [0, 0], terms: [[], [], []] },
    { name: 'no output rows', dtype, ...ONE, rows: [2, 1], terms: [] },
  ]),
  ...(['f32', 'f16', 'bf16'] as const).flatMap((to): SumRowsCase[] => [
    { name: `sums rounded once to ${to}`, dtype: 'f32', to, outer: 2, inner: 9, rows: [40, 50], terms: SUMS },
    { name: `sums of whole vec4s, to ${to}`, dtype: 'f32', to, outer: 2, inner: 12, rows: [40, 50], terms: SUMS },
    { name: 'vec4s from one side', dtype: to, outer: 2, inner: 4, rows: [0, 3], terms: [[2], [], [0, 1]] },
    { name: `terms past the range of f16 cancel in order, to ${to}`, dtype: 'f32', to, ...ONE, rows: [1, 2], values: [[1], [2 ** 30, -(2 ** 30)]], terms: [[0, 1, 2], [1, 2, 0], [1, 0, 2]] },
    { name: 'a copy keeps special values', dtype: to, ...ONE, rows: [2, 2], values: [[NaN, -Infinity], [Infinity, 2 ** -24]], terms: [[3], [2], [1], [0]] },
  ]),
];

export const sumRowsSuite: Suite<SumRowsCase> = { name: 'sumRows', operator: sumRowsOperator, cases: CASES, prepare };
