import { vjp } from '@wgops/core';
import { matrixUnitsOf } from '@wgops/core/kernel';
import { integers, normals, roundTo, withSplitLaunches } from '@wgops/testing';
import { contextForTests } from '@wgops/testing/vitest';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { matmul } from '../src/index.js';

const ctx = await contextForTests('webgpu');
const hasMatrixUnits = typeof matrixUnitsOf(ctx) !== 'string';
afterEach(() => vi.restoreAllMocks());

const KERNELS = [
  ['portable', 'f32'],
  ['portable', 'f16'],
  ['portable', 'bf16'],
  ['matrix', 'f16'],
  ['matrix', 'bf16'],
].filter(([variant]) => variant !== 'matrix' || hasMatrixUnits);

/** The f32 product of two matrices, given as flat arrays. */
function product(a, b, [rows, inner, columns], dtype, variant) {
  return ctx.scope(() =>
    matmul(ctx.tensor(a, [rows, inner], dtype), ctx.tensor(b, [inner, columns], dtype), { variant, dtype: 'f32' }),
  );
}

describe.each(KERNELS)('%s in %s', (variant, dtype) => {
  // Odd lengths, so that items run on into the next row. The first has a split inner axis, and the second is thin.
  const SHAPES = [
    [35, 1101, 37],
    [3, 37, 69],
  ];
  const operands = ([rows, inner, columns]) => [normals(rows * inner, 0), normals(inner * columns, 1)];

  test.each(SHAPES)('infinities and NaN change no bit of other rows and columns of %i × %i × %i', async (...shape) => {
    const [rows, inner, columns] = shape;
    const [a, b] = operands(shape);
    const clean = await product(a, b, shape, dtype, variant).read();
    const [badRows, badColumns] = [
      [0, rows - 1],
      [0, 5, columns - 1],
    ];
    for (const poison of [Number.NaN, 1 / 0, -1 / 0]) {
      for (const k of [0, inner - 1]) {
        for (const row of badRows) a[row * inner + k] = poison;
        for (const column of badColumns) b[k * columns + column] = poison;
      }
      const result = await product(a, b, shape, dtype, variant).read();
      const isReached = (at) => badRows.includes(Math.floor(at / columns)) || badColumns.includes(at % columns);
      expect(result.filter((_, at) => !isReached(at))).toEqual(clean.filter((_, at) => !isReached(at)));
      expect(result.filter((value, at) => isReached(at) && Number.isFinite(value))).toHaveLength(0);
    }
  });

  test.each(SHAPES)('%i × %i × %i has the same bits when its launches are cut', async (...shape) => {
    const [a, b] = operands(shape);
    if (dtype === 'bf16') [a[0], b[0]] = [2 ** 50, 0];
    const submit = vi.spyOn(ctx.device.queue, 'submit');
    const whole = await product(a, b, shape, dtype, variant).readBits();
    const uncut = submit.mock.calls.length;
    submit.mockClear();
    expect(await withSplitLaunches(ctx, () => product(a, b, shape, dtype, variant)).readBits()).toEqual(whole);
    expect(submit.mock.calls.length).toBeGreaterThan(uncut);
  });
});

describe.runIf(hasMatrixUnits)('scaled operands on the matrix units', () => {
  test.each([10, 25, 40, 55])('with exponents up to ±%i, each result has the error of an f32 sum', async (spread) => {
    const shape = [35, 37, 33];
    const [rows, inner, columns] = shape;
    // Zeros hide some of the large terms.
    const draw = (count, seed) => {
      const [powers, kept] = [integers(count, seed + 2, -spread, spread), integers(count, seed + 4, 0, 2)];
      return normals(count, seed, { dtype: 'bf16' }).map((value, at) => (kept[at] ? 0 : value * 2 ** powers[at]));
    };
    const [a, b] = [draw(rows * inner, spread), draw(inner * columns, spread + 1)];
    const result = await product(a, b, shape, 'bf16', 'matrix').read();
    const wrong = result.filter((value, at) => {
      const [row, column] = [Math.floor(at / columns), at % columns];
      const terms = Array.from({ length: inner }, (_, k) => a[row * inner + k] * b[k * columns + column]);
      const [sum, size] = [terms, terms.map(Math.abs)].map((list) => list.reduce((total, term) => total + term));
      return !(Math.abs(value - sum) <= inner * 2 ** -24 * size);
    });
    expect(wrong).toHaveLength(0);
  });

  /** How many results of `work` the exact kernel changes. */
  async function countRedone(work) {
    const redone = await work().readBits();
    const launch = ctx.engine.launch.bind(ctx.engine);
    const spy = vi.spyOn(ctx.engine, 'launch');
    spy.mockImplementation((shader, args) => shader.label.startsWith('matmul redo') || launch(shader, args));
    const fast = await work().readBits();
    spy.mockRestore();
    return redone.filter((bits, at) => bits !== fast[at]).length;
  }

  test('an outlier sends only its own row to the exact kernel', async () => {
    const shape = [35, 37, 33];
    const [a, b] = [normals(35 * 37, 0).fill(2 ** 50, 0, 1), normals(37 * 33, 1).fill(0, 0, 33)];
    expect(await countRedone(() => product(a, b, shape, 'bf16', 'matrix'))).toBe(33);
  });

  test('outliers that cancel leave the other terms', async () => {
    const [a, b] = [new Float32Array(35 * 37).fill(1), new Float32Array(37 * 33).fill(1)];
    a.set([2 ** 50, -(2 ** 50), 0, 0]);
    expect((await product(a, b, [35, 37, 33], 'bf16', 'matrix').read())[0]).toBe(33);
  });

  // biome-ignore format: a table
  test.each([
    ['a tiny element in every row', (value, at) => (at % 1101 === 7 ? 2 ** -60 : value)],
    ['the probabilities of a sharp softmax', (value) => Math.exp(4 * value - 16)],
  ])('nothing goes there for %s', async (_, change) => {
    const [a, b] = [normals(35 * 1101, 0).map(change), normals(1101 * 37, 1)];
    expect(await countRedone(() => product(a, b, [35, 1101, 37], 'bf16', 'matrix'))).toBe(0);
  });

  test.each([false, true])('nor for ordinary terms that cancel, with transposeA %s', async (transposeA) => {
    const [rows, inner, columns] = [35, 2201, 37];
    const a = new Float32Array(rows * inner);
    const set = (row, k, value) => a.set([value], transposeA ? k * rows + row : row * inner + k);
    for (let row = 0; row < rows; row++) {
      const k = 64 + 61 * row;
      set(row, 0, 2 ** -40);
      set(row, 1, 2 ** -20);
      set(row, k, 2);
      set(row, k ^ 1, -1);
      set(row, k ^ 2, -1);
    }
    const left = ctx.tensor(a, transposeA ? [inner, rows] : [rows, inner], 'bf16');
    const right = ctx.tensor(new Float32Array(inner * columns).fill(1), [inner, columns], 'bf16');
    expect(await countRedone(() => matmul(left, right, { transposeA, dtype: 'f32' }))).toBe(0);
  });

  test("each row of an output layer's gradient is right to f16's precision, however rare its token", async () => {
    const [tokens, width, vocabulary] = [24, 40, 16];
    const hidden = normals(tokens * width, 0, { dtype: 'f16' }).map((value) => 2 ** 10 * Math.abs(value));
    const cotangent = normals(tokens * vocabulary, 1).map(
      (value, at) => Math.exp(value) * 2 ** (-2 * (at % vocabulary)),
    );
    const layer = (w) => matmul(ctx.tensor(hidden, [tokens, width], 'f16'), w, { dtype: 'f32' });
    const { pullback } = vjp(layer, [ctx.zeros([width, vocabulary], 'f16')]);
    const gradient = await pullback(
      ctx.tensor(
        cotangent.map((value) => value / 16),
        [tokens, vocabulary],
      ),
    )[0].read();
    const wrong = gradient.filter((value, at) => {
      const [row, column] = [Math.floor(at / vocabulary), at % vocabulary];
      let sum = 0;
      for (let t = 0; t < tokens; t++) sum += (hidden[t * width + row] * cotangent[t * vocabulary + column]) / 16;
      return !(Math.abs(value - roundTo('f16', sum)) <= 2 ** -10 * sum + 2 ** -24);
    });
    expect(wrong).toHaveLength(0);
  });
});
