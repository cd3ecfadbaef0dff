// The logic of attention's CUDA kernels, on an emulator. With WGOPS_ALL_CASES set, this runs every conformance case.
import { createContext } from '@wgops/core';
import { attentionVariant, flashmaskBackward, flashmaskForward } from '@wgops/flashmask';
import { normals, problemsOf, relativeError, runCase, titleOf } from '@wgops/testing';
import { temporaryFolder } from '@wgops/testing/vitest';
import { afterAll, describe, expect, test } from 'vitest';
import { attentionSuite } from '../../../packages/flashmask/conformance/attention.js';
import { EmulatedCuda } from './backend.js';

/** Each new dtype, head size or option costs a few seconds of compiling. */
const SAMPLE = [
  /^(families|bands|planes|blocks|tiles): .*\(f16\)/,
  /^(offsets|gradients): .*\(bf16\)/,
  /^shapes: (grouped heads|one key|no keys) \(f16\)/,
  /^head sizes: 128/,
  /^decoding: (a few rows|a window).*\(f16\)/,
  /^score mods: with sinks.*\(bf16\)/,
  /^pages: of 16, for many rows \(f16\)/,
  /^isolation: (a NaN in|stale bytes).*\(f16\)/,
];

const folder = temporaryFolder();
const context = await createContext({ backend: new EmulatedCuda(folder) });
afterAll(() => context.dispose());

const isSampled = (one) => process.env.WGOPS_ALL_CASES || SAMPLE.some((pattern) => pattern.test(titleOf(one)));
const cases = attentionSuite.cases.filter((one) => one.dtype !== 'f32' && !one.backends && isSampled(one));

describe.each(['hopper', 'mma'])('%s', (variant) => {
  for (const testCase of cases) {
    test(titleOf(testCase), async () => {
      const outcomes = await runCase(attentionSuite, testCase, [{ name: 'cuda', context }], { variant });
      expect(outcomes).toHaveLength(1);
      expect(problemsOf(outcomes)).toEqual([]);
    });
  }

  // Then a row of dS does not add up to zero, and that is no rounding error for dq's correction to take out.
  test('a backward over half of the keys, with the lse of all, gives their share of dq', async () => {
    const [rows, width] = [128, 16];
    const [q, k, v, dOut] = [1, 2, 2, 1].map((n, seed) => normals(n * rows * width, seed, { dtype: 'bf16' }));
    for (let key = 0; key < 2 * rows; key++) k[key * width] = 4;

    const tensor = (values) => context.tensor(values, [1, values.length / width, 1, width], 'bf16');
    const outLow = tensor(q);
    const whole = flashmaskForward(tensor(q), tensor(k), tensor(v), { variant, out: { outLow } });
    const half = { k: tensor(k.slice(0, q.length)), v: tensor(v.slice(0, q.length)) };
    const { dq } = flashmaskBackward({ q: tensor(q), dOut: tensor(dOut), ...whole, outLow, ...half }, { variant });

    const sum = (count, term) => Array.from({ length: count }, (_, at) => term(at)).reduce((a, b) => a + b);
    const dots = (a, row, b) =>
      Array.from({ length: 2 * rows }, (_, key) => sum(width, (at) => a[row * width + at] * b[key * width + at]));
    const exact = Array.from({ length: rows }, (_, row) => {
      const [p, dp] = [dots(q, row, k).map((score) => Math.exp(score / 4)), dots(dOut, row, v)];
      const total = sum(2 * rows, (key) => p[key]);
      const delta = sum(2 * rows, (key) => p[key] * dp[key]) / total;
      const ds = (key) => (p[key] / total) * (dp[key] - delta);
      return Array.from({ length: width }, (_, at) => sum(rows, (key) => ds(key) * k[key * width + at]) / 4);
    });
    expect(relativeError(await dq.read(), exact.flat())).toBeLessThan(1e-2);
  });
});

test.for([
  [75, 'portable'],
  [80, 'mma'],
  [90, 'hopper'],
  [120, 'mma'],
])('sm_%i runs halves on %s', async ([architecture, variant]) => {
  const other = new EmulatedCuda(folder);
  other.gpu.architecture = architecture;
  const ctx = await createContext({ backend: other });
  expect(['bf16', 'f32'].map((dtype) => attentionVariant(ctx, dtype))).toEqual([variant, 'portable']);
  ctx.dispose();
});
