// `matmul` by cuBLASLt. The conformance cases judge its values within rounding; these are exact.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { type Context, createContext, type FloatDType } from '@wgops/core';
import { sizeOf } from '@wgops/core/internal';
import { FLOAT_DTYPES } from '@wgops/core/kernel';
import { type MatmulOptions, matmul } from '@wgops/linalg';
import { normals } from '@wgops/testing';
import { assertValues, type Check } from './check.js';

type Lengths = readonly [rows: number, inner: number, columns: number];

/** Small whole numbers, so that every sum is exact, and the CPU back end must give the very same. */
async function assertExact(
  contexts: readonly Context[],
  dtype: FloatDType,
  [rows, inner, columns]: Lengths,
  [aBatch, bBatch]: readonly number[][],
  options: MatmulOptions,
): Promise<void> {
  const shapes = [
    [...aBatch, ...(options.transposeA ? [inner, rows] : [rows, inner])],
    [...bBatch, ...(options.transposeB ? [columns, inner] : [inner, columns])],
  ];
  const data = shapes.map((shape, seed) => normals(sizeOf(shape), seed).map(Math.round));
  const [actual, expected] = await Promise.all(
    contexts.map((context) =>
      context.scopeAsync(() => {
        const [a, b] = shapes.map((shape, at) => context.tensor(data[at], shape, dtype));
        return matmul(a, b, options).read();
      }),
    ),
  );
  const isSame = actual.length === expected.length && actual.every((value, at) => value === expected[at]);
  assert.ok(isSame, `${dtype} ${JSON.stringify([shapes, options])} differs from the CPU's`);
}

/** A digest of products with long sums and few results, which cuBLASLt splits along the sums. */
export async function digestOfProducts(context: Context): Promise<string> {
  const hash = createHash('sha256');
  for (const dtype of FLOAT_DTYPES) {
    const [a, b] = [1, 2].map((seed) => context.tensor(normals(16 * 16_384, seed), [16_384, 16], dtype));
    hash.update(await matmul(a, b, { transposeA: true }).readBits());
  }
  return hash.digest('hex');
}

const LAYOUTS = [false, true].flatMap((transposeA) => [false, true].map((transposeB) => ({ transposeA, transposeB })));
// biome-ignore format: a table
const LENGTHS: readonly Lengths[] = [[16, 24, 8], [5, 7, 3], [1, 9, 1], [6, 1, 10], [3, 0, 5]];
// biome-ignore format: a table
const BATCHES = [[[], []], [[3], [3]], [[], [3]], [[3], []]];

export const PRODUCT_CHECKS: readonly Check[] = [
  ...FLOAT_DTYPES.map(
    (dtype): Check => ({
      name: `matmul in ${dtype} is exact in every layout, batch and dtype of the result`,
      async run(context): Promise<void> {
        const contexts = [context, await createContext({ backend: 'cpu' })];
        const failures: string[] = [];
        const attempt = (...args: [Lengths, number[][], MatmulOptions]): Promise<unknown> =>
          assertExact(contexts, dtype, ...args).catch((error) => failures.push(error.message));
        for (const layout of LAYOUTS) {
          for (const lengths of LENGTHS) {
            for (const batches of BATCHES) {
              for (const result of new Set([dtype, 'f32'] as const))
                await attempt(lengths, batches, { ...layout, dtype: result });
            }
          }
        }
        await attempt([1, 3, 3], [[70_001], [70_001]], {});
        await attempt([1, 3, 3], [[], [70_001]], {});
        assert.ok(failures.length === 0, `${failures.length} failed:\n${failures.slice(0, 6).join('\n')}`);
      },
    }),
  ),
  {
    name: 'matmul in f32 keeps all 24 bits, which TF32 would not',
    async run(context): Promise<void> {
      const size = 128;
      const data = Float32Array.from({ length: size * size }, (_, at) => 1 + at * 2 ** -23);
      const identity = data.map((_, at) => +(at % (size + 1) === 0));
      await assertValues(matmul(context.tensor(data, [size, size]), context.tensor(identity, [size, size])), data);
    },
  },
  {
    name: 'matmul rounds no partial sum to a half',
    async run(context): Promise<void> {
      // The first half of each sum is far past what a half holds exactly, and the second cancels all but 1 of it.
      const [inner, size] = [32_768, 16];
      const term = (k: number): number => (k === 0 ? 102 : k < inner / 2 ? 101 : -101);
      const data = Float32Array.from({ length: size * inner }, (_, at) => term(at % inner));
      for (const dtype of ['f16', 'bf16'] as const) {
        const ones = context.tensor(new Float32Array(size * inner).fill(1), [inner, size], dtype);
        await assertValues(matmul(context.tensor(data, [size, inner], dtype), ones), new Array(size * size).fill(1));
      }
    },
  },
  {
    name: 'matmul gives the same bits on every run, wherever its operands lie',
    async run(context): Promise<void> {
      const digests = new Set<string>();
      for (let run = 0; run < 5; run++) digests.add(await digestOfProducts(context));
      assert.equal(digests.size, 1);
    },
  },
];
