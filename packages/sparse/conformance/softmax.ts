import { type FloatDType, vjp } from '@wgops/core';
import type { Case, Suite, Trial } from '../../../tools/conformance/suite.js';
import { type SparseLayout, softmax } from '../src/index.js';
import { softmaxOperator } from '../src/softmax/softmax.js';
import {
  FLOATS,
  type HostPattern,
  LAYOUTS,
  randomValues,
  scattered,
  sparseTensor,
  storedAs,
  sumTolerance,
  withHub,
  without,
} from './patterns.js';

interface SoftmaxCase extends Case {
  readonly dtype: FloatDType;
  readonly layout: SparseLayout;
  readonly pattern: HostPattern;
  /** In place of random ones. */
  readonly logits?: readonly number[];
}

const BATCH = without(without(scattered([3, 6, 11], 91), 0, 1), 1, 5);
const [INF, NAN] = [Number.POSITIVE_INFINITY, Number.NaN];

/** Rows of two entries each. */
function inPairs(logits: readonly number[]): [HostPattern, readonly number[]] {
  return [{ shape: [logits.length / 2, 2], entries: logits.map((_, at) => [at >> 1, at % 2]) }, logits];
}

// biome-ignore format: a table
const TABLE: [name: string, layouts: readonly SparseLayout[], dtypes: readonly FloatDType[], pattern: HostPattern, logits?: readonly number[]][] = [
  ['a batch with empty rows', ['csr'], FLOATS,  BATCH],
  ['a batch with empty rows', ['coo'], ['f32'], BATCH],
  ['a long row',              ['csr'], ['f32'], withHub(scattered([60, 411], 100), 0, 7, 4500)],
  ['no entries',              LAYOUTS, ['f32'], scattered([3, 4], 0)],
  ['logits far from zero',    ['csr'], ['f32'], ...inPairs([1000, 1001, -1000, -1001, 2 ** 127, -(2 ** 127), -INF, 5])],
  ['rows that have no answer', ['csr'], ['f32'], ...inPairs([NAN, 1, 1, NAN, 1, 2, INF, 1, -INF, -INF])],
];

function prepare({ dtype, layout, pattern, logits }: SoftmaxCase): Trial {
  const nnz = pattern.entries.length;
  const [x, cotangent] = [logits ?? randomValues(nnz, dtype, 1), randomValues(nnz, dtype, 2)];
  const rows = new Map<string, number[]>();
  for (const [at, entry] of pattern.entries.entries()) {
    const key = String(entry.slice(0, -1));
    rows
      .set(key, rows.get(key) ?? [])
      .get(key)
      ?.push(at);
  }
  const [y, dx] = [new Array<number>(nnz), new Array<number>(nnz)];
  for (const row of rows.values()) {
    const greatest = Math.max(...row.map((at) => x[at]));
    const total = row.reduce((sum, at) => sum + Math.exp(x[at] - greatest), 0);
    for (const at of row) y[at] = Math.exp(x[at] - greatest) / total;
    const mean = row.reduce((sum, at) => sum + y[at] * cotangent[at], 0);
    for (const at of row) dx[at] = y[at] * (cotangent[at] - mean);
  }
  const tolerance = sumTolerance(dtype);
  return {
    // The gradient is made from the rounded result, which enters it twice, and is then rounded itself.
    expected: {
      out: { values: y, tolerance, shape: [nnz], dtype },
      dx: { values: dx, tolerance: 3 * tolerance, dtype },
    },
    run: (context) => {
      const a = sparseTensor(layout, pattern, context.tensor(x, [nnz], dtype));
      const { output, pullback } = vjp((own) => softmax(own), [a]);
      return { out: output.values, dx: pullback(context.tensor(cotangent, [nnz], dtype))[0].values };
    },
  };
}

export const softmaxSuite: Suite<SoftmaxCase> = {
  name: 'sparseSoftmax',
  operator: softmaxOperator,
  cases: TABLE.flatMap(([name, layouts, dtypes, pattern, logits]) =>
    layouts.flatMap((layout) =>
      dtypes.map((dtype) => ({
        name: `${layout}, ${name}`,
        layout,
        dtype,
        pattern: storedAs(layout, pattern),
        logits,
      })),
    ),
  ),
  prepare,
};
