import { grad, sumTo, vjp } from '@wgops/core';
import { normals, valuesOf } from '@wgops/testing';
import { contextForTests, wgopsError } from '@wgops/testing/vitest';
import { describe, expect, test } from 'vitest';
import fixtures from '../conformance/selection-fixtures.json' with { type: 'json' };
import { arange, argmax, sample, split, topK } from '../src/index.js';
import { toolsFor } from './support.js';

const contexts = { cpu: await contextForTests('cpu'), webgpu: await contextForTests('default-limits') };
const repeated = (row, rows) => new Array(rows).fill(row).flat();

describe.each(Object.entries(contexts))('on %s', (_, context) => {
  const { run, floats } = toolsFor(context);

  test('split by one size leaves the rest to the last piece', async () => {
    const pieces = run(() => split(floats([1, 2, 3, 4, 5]), 2));
    expect(await Promise.all(pieces.map(valuesOf))).toEqual([[1, 2], [3, 4], [5]]);
    expect(run(() => split(floats([]), 2)).map(({ shape }) => shape)).toEqual([[0]]);
  });

  test('the gradient of topK has a gradient', async () => {
    const { pullback } = run(() => vjp((x) => topK(x, 2).values, [floats([1, 5, 3])]));
    const second = run(() => vjp((cotangent) => pullback(cotangent)[0], [floats([1, 1])]));
    expect(await valuesOf(run(() => second.pullback(floats([7, 8, 9]))[0]))).toEqual([8, 9]);
  });

  test('argmax and sample take a tensor that is being differentiated', async () => {
    const f = (x) => {
      argmax(x);
      sample(x, { seed: 0 });
      return sumTo(x, []);
    };
    expect(await valuesOf(run(() => grad(f)(floats([1, 2]))))).toEqual([1, 1]);
  });

  test('arange counts as NumPy does', async () => {
    const of = (...args) => valuesOf(run(() => arange(context, ...args)));
    expect(run(() => arange(context, 3)).dtype).toBe('i32');
    expect(await of(2.5)).toEqual([0, 1, 2]);
    expect(await of(5, -2, { step: -3 })).toEqual([5, 2, -1]);
    expect(await of(3, 1)).toEqual([]);
    expect(await of(2 ** 32 - 2, 2 ** 32, { dtype: 'u32' })).toEqual([2 ** 32 - 2, 2 ** 32 - 1]);
    expect(await of(-0.5, 0.15, { step: 0.1, dtype: 'f32' })).toEqual(
      [-0.5, -0.4, -0.3, -0.2, -0.1, 0, 0.1].map(Math.fround),
    );
  });

  test('each pair of a seed and a step draws anew, and repeats', async () => {
    const logits = run(() => context.zeros([2000, 4]));
    const draws = await Promise.all(
      [{ seed: 1 }, { seed: 1, step: 1 }, { seed: 2 }, { seed: 1, step: 2 ** 32 }, { seed: 2 ** 32 + 1 }].map(
        (options) => valuesOf(run(() => sample(logits, options))),
      ),
    );
    expect(await valuesOf(run(() => sample(logits, { seed: 1, step: 0 })))).toEqual(draws[0]);
    // Independent draws agree 500 times in 2,000, with a standard deviation of 19. So do neighbouring rows.
    draws.push([...draws[0].slice(1), draws[0][0]]);
    for (const [at, draw] of draws.entries()) {
      for (const other of draws.slice(0, at)) {
        expect(Math.abs(draw.filter((token, row) => token === other[row]).length - 500)).toBeLessThan(80);
      }
    }
  });

  test.each([
    [[1, Number.NaN, Number.NaN], { topK: 1 }, 'has NaN or \\+Infinity at token 1'],
    [[Infinity, 0, 0], { temperature: 0 }, 'has NaN or \\+Infinity at token 0'],
    [[-Infinity, -Infinity, -Infinity], { topP: 0.5 }, 'is all -Infinity'],
  ])('sampling %s is a fault', async (row, options, what) => {
    const tokens = run(() => sample(floats([0, 0, 0, ...row], [2, 3]), { seed: 0, ...options }));
    const error = wgopsError('INVALID_ARGUMENT', new RegExp(`^sample: row 1 of logits ${what}`));
    await expect(tokens.read()).rejects.toEqual(error);
    await expect(context.sync()).rejects.toEqual(error);
  });

  test('bad arguments are refused by name', () => {
    const [x, empty] = [floats([3, 1, 2]), floats([], [2, 0])];
    const refusals = [
      [() => argmax(empty), 'INVALID_SHAPE', /^argmax: .* axis 1 is not empty/],
      [() => topK(x, 4), 'INVALID_ARGUMENT', /^topK: k must be an integer from 0 to 3, got 4/],
      [() => split(x, [1, 1]), 'INVALID_SHAPE', /^split: sizes .* add up to the axis's 3, got \[1, 1\]/],
      [() => split(x, [4, -1]), 'INVALID_ARGUMENT', /^split: sizes\[1\]/],
      [() => split(x, 0), 'INVALID_ARGUMENT', /^split: sizes/],
      [() => arange(context, 0, 1, { step: 0.5 }), 'INVALID_ARGUMENT', /^arange: step .* unless dtype is a float/],
      [() => arange(context, 0, 1, { step: 0 }), 'INVALID_ARGUMENT', /^arange: step/],
      [() => arange(context, 0, 10, 2), 'INVALID_ARGUMENT', /^arange: options must be an object, got 2/],
      [() => arange(context, -1, 1, { dtype: 'u32' }), 'INVALID_ARGUMENT', /^arange: each number .* got -1/],
      [() => arange(context, 2 ** 40), 'TOO_LARGE', /^arange/],
      [() => sample(x, {}), 'INVALID_ARGUMENT', /^sample: seed/],
      [() => sample(x, { seed: 0, temperature: -1 }), 'INVALID_ARGUMENT', /^sample: temperature/],
      [() => sample(x, { seed: 0, topP: 90 }), 'INVALID_ARGUMENT', /^sample: topP must be a number from 0 to 1/],
      [() => sample(empty, { seed: 0 }), 'INVALID_SHAPE', /^sample: the shape of logits/],
    ];
    for (const [call, code, message] of refusals) expect(call).toThrow(wgopsError(code, message));
  });
});

test.each([{}, { topK: 50 }, { temperature: 0.8, topP: 0.9 }, { temperature: 3, topK: 900, topP: 0.5 }])(
  'a GPU draws the tokens that the CPU does, with %o',
  async (options) => {
    const logits = normals(8 * 5003, 0, { dtype: 'bf16' });
    const [cpu, gpu] = Object.values(contexts).map((context) =>
      context.scope(() => sample(context.tensor(logits, [8, 5003], 'bf16'), { seed: 5, ...options })),
    );
    expect(await valuesOf(gpu)).toEqual(await valuesOf(cpu));
    for (const tokens of [cpu, gpu]) tokens.dispose();
  },
);

test("the CPU's filtered draws pass a χ² test against transformers' probabilities", async () => {
  const [rows, logits] = [50_000, fixtures.logits.map(Number)];
  const { options, probabilities } = fixtures.sample.at(-1);
  const { cpu } = contexts;
  const tokens = cpu.scope(() =>
    sample(cpu.tensor(repeated(logits, rows), [rows, logits.length]), { seed: 0, ...options }),
  );
  const counts = logits.map(() => 0);
  for (const token of await tokens.read()) counts[token]++;
  tokens.dispose();
  const terms = probabilities.map((p, token) =>
    p || counts[token] ? (counts[token] - rows * p) ** 2 / (rows * p) : 0,
  );
  // The 0.999 quantile, for the 8 degrees of freedom of 9 tokens.
  expect(terms.reduce((sum, term) => sum + term)).toBeLessThan(26.12);
});
