import { type FloatDType, vjp } from '@wgops/core';
import { type Case, type Expected, type Suite, sizeOf, type Trial } from '@wgops/testing';
import { maskedMatmul, matmul, type SparseLayout } from '../src/index.js';
import { maskedMatmulOperator } from '../src/masked-matmul/masked-matmul.js';
import { matmulOperator } from '../src/matmul/matmul.js';
import {
  coalesced,
  FLOATS,
  type HostPattern,
  LAYOUTS,
  maskOf,
  placeOf,
  randomValues,
  range,
  scattered,
  sparseTensor,
  storedAs,
  sumTolerance,
  withHub,
  without,
} from './patterns.js';

interface ProductCase extends Case {
  readonly dtype: FloatDType;
  readonly layout: SparseLayout;
  readonly pattern: HostPattern;
  /** The length of the dense operands' rows. Without one they are vectors. */
  readonly width?: number;
}

const BATCH = without(without(scattered([3, 6, 11], 45), 0, 1), 1, 5);
const HUBS = withHub(withHub(scattered([300, 411], 100), 0, 7, 2200), 1, 410, 2200);

// biome-ignore format: a table
const TABLE: [name: string, layouts: readonly SparseLayout[], dtypes: readonly FloatDType[], pattern: HostPattern, width?: number][] = [
  ['a batch, rows of 72',              ['csr'], FLOATS,  BATCH, 72],
  ['a batch, rows of 72',              ['coo'], ['f32'], BATCH, 72],
  ['a batch, odd rows',                ['coo'], ['f16'], BATCH, 3],
  ['a batch of vectors',               ['csr'], ['f32'], BATCH],
  ['rank 4, coalesced',                ['coo'], ['f32'], coalesced(scattered([2, 3, 5, 4], 50)), 4],
  ['a long row and a long column',     LAYOUTS, ['f32'], HUBS, 36],
  ['rows of 1,028',                    ['csr'], ['f32'], scattered([5, 7], 19), 1028],
  ['no entries',                       LAYOUTS, ['f32'], scattered([3, 4], 0), 4],
  ['no columns',                       ['csr'], ['f32'], scattered([3, 0], 0), 4],
  ['empty rows',                       ['csr'], ['f32'], scattered([3, 4], 5), 0],
];

const CASES: ProductCase[] = TABLE.flatMap(([name, layouts, dtypes, pattern, width]) =>
  layouts.flatMap((layout) =>
    dtypes.map((dtype) => ({ name: `${layout}, ${name}`, layout, dtype, pattern: storedAs(layout, pattern), width })),
  ),
);

/** Random values of one operand, and the derivative by it. */
interface Operand {
  readonly data: number[];
  readonly shape: number[];
  readonly partial: Expected & { values: number[] };
}

/**
 * Both products and all their gradients are the partial derivatives of one form, the sum of
 * `values[entry] · byRow[row, k] · byColumn[column, k]`. This gives random operands, and the derivative by each.
 */
function trilinear({
  dtype,
  pattern: { shape, entries },
  width,
}: ProductCase): Record<'values' | 'byRow' | 'byColumn', Operand> {
  const depth = width ?? 1;
  const operand = (own: readonly number[], seed: number): Operand => ({
    data: randomValues(sizeOf(own), dtype, seed),
    shape: [...own],
    partial: { values: new Array(sizeOf(own)).fill(0), tolerance: sumTolerance(dtype), shape: own, dtype },
  });
  const [rowShape, columnShape, tail] = [
    shape.slice(0, -1),
    shape.toSpliced(-2, 1),
    width === undefined ? [] : [width],
  ];
  const [values, byRow, byColumn] = [[entries.length], [...rowShape, ...tail], [...columnShape, ...tail]].map(operand);
  for (const [at, entry] of entries.entries()) {
    const [row, column] = [placeOf(rowShape, entry) * depth, placeOf(columnShape, entry.toSpliced(-2, 1)) * depth];
    for (let k = 0; k < depth; k++) {
      values.partial.values[at] += byRow.data[row + k] * byColumn.data[column + k];
      byRow.partial.values[row + k] += values.data[at] * byColumn.data[column + k];
      byColumn.partial.values[column + k] += values.data[at] * byRow.data[row + k];
    }
  }
  return { values, byRow, byColumn };
}

function prepareMatmul(testCase: ProductCase): Trial {
  const { dtype, layout, pattern } = testCase;
  const { values, byRow, byColumn } = trilinear(testCase);
  return {
    expected: { out: byRow.partial, da: values.partial, db: byColumn.partial },
    run: (context) => {
      const [stored, b, cotangent] = [values, byColumn, byRow].map(({ data, shape }) =>
        context.tensor(data, shape, dtype),
      );
      const { output, pullback } = vjp((x, y) => matmul(x, y), [sparseTensor(layout, pattern, stored), b]);
      const [da, db] = pullback(cotangent);
      return { out: output, da: da.values, db };
    },
  };
}

/** Matrices `[…, rows, columns]` as `[…, columns, rows]`. */
function swapped(data: readonly number[], shape: readonly number[]): { values: number[]; shape: number[] } {
  const [rows, columns] = shape.slice(-2);
  const values = range(sizeOf(shape.slice(0, -2))).flatMap((item) =>
    range(columns).flatMap((column) => range(rows).map((row) => data[(item * rows + row) * columns + column])),
  );
  return { values, shape: [...shape.slice(0, -2), columns, rows] };
}

function prepareMaskedMatmul(testCase: ProductCase): Trial {
  const { dtype, layout, pattern } = testCase;
  const { values, byRow, byColumn } = trilinear(testCase);
  const b = swapped(byColumn.data, byColumn.shape);
  const db = { ...byColumn.partial, ...swapped(byColumn.partial.values, byColumn.shape) };
  return {
    expected: { out: values.partial, da: byRow.partial, db, fromTransposed: values.partial },
    run: (context) => {
      const mask = maskOf(context, layout, pattern);
      const [a, keys, cotangent] = [byRow, byColumn, values].map(({ data, shape }) =>
        context.tensor(data, shape, dtype),
      );
      const { output, pullback } = vjp(
        (x, y) => maskedMatmul(x, y, mask),
        [a, context.tensor(b.values, b.shape, dtype)],
      );
      const [da, db] = pullback(output.withValues(cotangent));
      return { out: output.values, da, db, fromTransposed: maskedMatmul(a, keys, mask, { transposeB: true }).values };
    },
  };
}

export const matmulSuite: Suite<ProductCase> = {
  name: 'sparseMatmul',
  operator: matmulOperator,
  cases: CASES,
  prepare: prepareMatmul,
};

export const maskedMatmulSuite: Suite<ProductCase> = {
  name: 'maskedMatmul',
  operator: maskedMatmulOperator,
  cases: CASES.filter(({ width }) => width !== undefined),
  prepare: prepareMaskedMatmul,
};
