import { type FloatDType, vjp } from '@wgops/core';
import type { Case, Suite, Trial } from '@wgops/testing';
import { type SparseLayout, softmax } from '../src/index.js';
import { softmaxOperator } from '../src/softmax/softmax.js';
import {
  addRows,
  coalesced,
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
  readonly parallelEdges?: boolean;
}

const BATCH = without(without(scattered([3, 6, 11], 91), 0, 1), 1, 5);
const [INF, NAN] = [Number.POSITIVE_INFINITY, Number.NaN];

/** Rows of two entries each. */
function inPairs(logits: readonly number[]): [HostPattern, readonly number[]] {
  return [{ shape: [logits.length / 2, 2], entries: logits.map((_, at) => [at >> 1, at % 2]) }, logits];
}

/** Rows of three entries each, of which the first and the last are at one place. */
function withRepeats(logits: readonly number[]): [HostPattern, readonly number[]] {
  return [
    { shape: [logits.length / 3, 2], entries: logits.map((_, at) => [Math.floor(at / 3), +(at % 3 !== 1)]) },
    logits,
  ];
}

// biome-ignore format: a table
const TABLE: [name: string, layouts: readonly SparseLayout[], dtypes: readonly FloatDType[], pattern: HostPattern, logits?: readonly number[]][] = [
  ['a batch with empty rows', ['csr'], FLOATS,  BATCH],
  ['a batch with empty rows', ['coo'], ['f32'], BATCH],
  ['a long row',              ['csr'], ['f32'], withHub(scattered([60, 411], 100), 0, 7, 4500)],
  ['no entries',              LAYOUTS, ['f32'], scattered([3, 4], 0)],
  ['logits far from zero',    ['csr'], ['f32'], ...inPairs([1000, 1001, -1000, -1001, 2 ** 127, -(2 ** 127), -INF, 5])],
  ['masked entries',          ['csr'], FLOATS,  ...inPairs([-INF, 5, -3, -INF, -(2 ** 15), -INF])],
  ['rows that have no answer', ['csr'], ['f32'], ...inPairs([NAN, 1, 1, NAN, 1, 2, INF, 1, -INF, -INF])],
  ['a batch without repeats', ['csr'], FLOATS,  coalesced(BATCH)],
  ['repeats that add up',     LAYOUTS, ['f32'], ...withRepeats([1, 2, 1, -INF, 0, 3, 0.5, -INF, 1, -1, 0, 2])],
  ['repeats whose sum no half holds', ['coo'], ['f16', 'bf16'], ...withRepeats([2048, 2048, 1, 2 ** 15, 0, 2 ** 15, 1, 2, 0])],
];

function prepare({ dtype, layout, pattern, logits, parallelEdges }: SoftmaxCase): Trial {
  const nnz = pattern.entries.length;
  const [x, cotangent] = [logits ?? randomValues(nnz, dtype, 1), randomValues(nnz, dtype, 2)];
  // The first entry at a place stands for all that are there.
  const firstAt = new Map(pattern.entries.map((entry, at) => [String(entry), at] as const).reverse());
  const firsts = pattern.entries.map((entry, at) => (parallelEdges ? at : (firstAt.get(String(entry)) as number)));
  const sums = addRows('f32', x, firsts, nnz, 1);
  const rows = new Map<string, number[]>();
  for (const at of new Set(firsts)) {
    const key = String(pattern.entries[at].slice(0, -1));
    rows.set(key, [...(rows.get(key) ?? []), at]);
  }
  const [y, dSums] = [new Array<number>(nnz).fill(0), new Array<number>(nnz)];
  for (const row of rows.values()) {
    const greatest = Math.max(...row.map((at) => sums[at]));
    const total = row.reduce((sum, at) => sum + Math.exp(sums[at] - greatest), 0);
    for (const at of row) y[at] = Math.exp(sums[at] - greatest) / total;
    const mean = row.reduce((sum, at) => sum + y[at] * cotangent[at], 0);
    for (const at of row) dSums[at] = y[at] * (cotangent[at] - mean);
  }
  const dx = firsts.map((first) => dSums[first]);
  const tolerance = sumTolerance(dtype);
  return {
    // The gradient is made from the rounded result, which enters it twice, and is then rounded itself.
    expected: {
      out: { values: y, tolerance, shape: [nnz], dtype },
      dx: { values: dx, tolerance: 3 * tolerance, dtype },
    },
    run: (context) => {
      const a = sparseTensor(layout, pattern, context.tensor(x, [nnz], dtype));
      const { output, pullback } = vjp((own) => softmax(own, { parallelEdges }), [a]);
      return { out: output.values, dx: pullback(context.tensor(cotangent, [nnz], dtype))[0].values };
    },
  };
}

const CASES = TABLE.flatMap(([name, layouts, dtypes, pattern, logits]) =>
  layouts.flatMap((layout) =>
    dtypes.map((dtype) => ({ name: `${layout}, ${name}`, layout, dtype, pattern: storedAs(layout, pattern), logits })),
  ),
);

const PARALLEL_EDGES = CASES.filter(({ name }) => /a long row|repeats that add up/.test(name)).map((testCase) => ({
  ...testCase,
  name: `${testCase.name}, as parallel edges`,
  parallelEdges: true,
}));

export const softmaxSuite: Suite<SoftmaxCase> = {
  name: 'sparseSoftmax',
  operator: softmaxOperator,
  cases: [...CASES, ...PARALLEL_EDGES],
  prepare,
};
