import type { FloatDType } from '@wgops/core';
import { type Case, normals, type Results, type Suite, type Trial } from '@wgops/testing';
import { mergeOperator } from '../src/parallel/merge.js';
import { merge } from '../src/parallel/parts.js';

interface MergeCase extends Case {
  readonly dtype: FloatDType;
  readonly shape: readonly [batch: number, tokens: number, heads: number, width: number];
  /** Each part's `lse` and `logSum`; random by default. */
  readonly rows?: readonly (readonly [lse0: number, logSum0: number, lse1: number, logSum1: number])[];
  /** The first part's weight in each row, where the formula would give NaN. */
  readonly weights?: readonly number[];
}

function prepare({ dtype, shape, rows, weights: known }: MergeCase): Trial {
  const [batch, tokens, heads, width] = shape;
  const count = batch * tokens * heads;
  const [lse0, logSum0, lse1, logSum1] = [0, 1, 2, 3].map(
    (at) => rows?.map((row) => row[at]) ?? [...normals(count, at)],
  );
  const [out0, out1] = [4, 5].map((seed) => [...normals(count * width, seed)]);
  const weights = known ?? lse0.map((_, at) => 1 / (1 + Math.exp(lse1[at] - lse0[at] + logSum1[at] - logSum0[at])));
  const lse = weights.map((w, at) =>
    w > 0.5 ? lse0[at] + logSum0[at] - Math.log(w) : lse1[at] + logSum1[at] - Math.log(1 - w),
  );
  const out = out0.map((first, at) => {
    const row = Math.floor(at / width);
    const [head, token, item] = [row % heads, Math.floor(row / heads) % tokens, Math.floor(row / heads / tokens)];
    const weight = weights[(item * heads + head) * tokens + token];
    return weight * first + (1 - weight) * out1[at];
  });
  return {
    expected: {
      out: { values: out, shape, dtype, tolerance: { f32: 1e-6, f16: 1e-3, bf16: 8e-3 }[dtype] },
      lse: { values: lse, tolerance: 1e-6 },
      difference: { values: out0.map((first, at) => first - out1[at]), tolerance: 1e-6 },
    },
    run(context): Results {
      const partOf = (out: number[], ...terms: number[][]): Parameters<typeof merge>[0] => {
        const [lse, logSum] = terms.map((values) => context.tensor(values, [batch, heads, tokens]));
        return { out: context.tensor(out, shape), lse, logSum };
      };
      const needs = { outLow: dtype === 'bf16', gradient: true };
      const { out, lse, difference } = merge(partOf(out0, lse0, logSum0), partOf(out1, lse1, logSum1), dtype, needs);
      return { out, lse, difference } as Results;
    },
  };
}

// biome-ignore format: a table
const CASES: MergeCase[] = [
  ...(['f32', 'f16', 'bf16'] as const).map((dtype): MergeCase => ({ name: 'odd rows', dtype, shape: [3, 31, 3, 5] })),
  { name: 'a sum that the lse has no room for', dtype: 'f32', shape: [1, 1, 1, 4], rows: [[2 ** 26, Math.log(3), 2 ** 26, 0]] },
  {
    name: 'empty parts, and an infinite sink', dtype: 'f32', shape: [1, 4, 1, 4], weights: [0, 1, 0, 0],
    rows: [[-Infinity, 0, 2, 1], [2, 1, -Infinity, 0], [-Infinity, 0, -Infinity, 0], [2, 1, Infinity, 0]],
  },
];

export const mergeSuite: Suite<MergeCase> = { name: 'mergeAttention', operator: mergeOperator, cases: CASES, prepare };
