import { setImmediate as tick } from 'node:timers/promises';
import { add, createContext, customGradient, customGradientAsync, valueAndGradAsync, vjp, vjpAsync } from '@wgops/core';
import { heldBytes, valuesOf } from '@wgops/testing';
import { contextForTests, wgopsError } from '@wgops/testing/vitest';
import { expect, test } from 'vitest';
import { multiply } from './multiply.js';
import { consume, leakFreeVectors } from './support.js';

const ctx = await contextForTests('cpu');
const vector = leakFreeVectors(ctx);
const one = (context = ctx) => context.tensor([1], [1]);

/** 2 to the power `steps`, with a wait before each doubling. */
async function double(steps, context = ctx) {
  let sum = one(context);
  for (let step = 0; step < steps; step++) {
    await tick();
    sum = add(sum, sum);
  }
  return sum;
}

test('scopes that interleave each free their own tensors, and keep their result', async () => {
  const [short, long] = [3, 5].map((steps) => ctx.scopeAsync(() => double(steps)));
  const outside = tick().then(() => one());
  expect(await Promise.all([short, long].map((result) => result.then(consume)))).toEqual([[8], [32]]);
  expect(await consume(await outside)).toEqual([1]);
});

test('a result passes to the scope outside, of either kind, and what is kept to none', async () => {
  let made = [];
  await ctx.scopeAsync(async () => {
    made = [
      await ctx.scopeAsync(() => double(1)),
      ctx.scope(one),
      await ctx.scope(() => [tick().then(() => one())])[0],
    ];
    made.push(ctx.keep(one()));
    expect(heldBytes(ctx)).toBe(16);
  });
  expect(made.map(({ disposed }) => disposed)).toEqual([true, true, true, false]);
  made[3].dispose();
});

test('a scope that fails frees everything', async () => {
  await expect(ctx.scopeAsync(async () => add(await double(2), null))).rejects.toThrow(wgopsError('INVALID_ARGUMENT'));
  await expect(ctx.scopeAsync(() => add(one(), null))).rejects.toThrow(wgopsError('INVALID_ARGUMENT'));
  await expect(ctx.scopeAsync(null)).rejects.toThrow(wgopsError('INVALID_ARGUMENT', /^scopeAsync: /));
});

test('a task that outlives its scope goes on in the one outside', async () => {
  const late = await ctx.scopeAsync(async () => {
    const [task] = await ctx.scopeAsync(() => [tick().then(() => one())]);
    const tensor = await task;
    expect(await valuesOf(tensor)).toEqual([1]);
    return () => tensor;
  });
  expect(late().disposed).toBe(true);
});

test("a scope takes only its own context's tensors", async () => {
  const other = await createContext({ backend: 'cpu' });
  await ctx.scopeAsync(async () => {
    await other.scopeAsync(async () => void [await double(1), await double(1, other)]);
    expect([ctx, other].map(heldBytes)).toEqual([8, 0]);
    await double(1, other);
  });
  expect([ctx, other].map(heldBytes)).toEqual([0, 8]);
});

test('valueAndGradAsync frees what does not depend on its input', async () => {
  const step = valueAndGradAsync(async (x, steps) => multiply(x, await double(steps)));
  const results = await Promise.all([2, 3].map((steps) => step(vector(5), steps)));
  expect(await Promise.all(results.flatMap(Object.values).map(consume))).toEqual([[20], [4], [40], [8]]);
});

test('a custom gradient that waits holds what one that does not holds, in both directions', async () => {
  const cube = (x) => multiply(x, multiply(x, x));
  const forward = (x) => ({ output: cube(x), saved: x });
  const backward = (cotangent, x) => vjp(cube, [x]).pullback(cotangent);
  const later =
    (half) =>
    (...args) =>
      tick().then(() => half(...args));
  const [x, cotangent] = [vector(2), vector(1)];
  const profile = (differentiate, f) =>
    ctx.scopeAsync(async () => {
      const { pullback } = await differentiate(f, [x]);
      const betweenPasses = heldBytes(ctx);
      const [gradient] = await pullback(cotangent);
      return [betweenPasses, heldBytes(ctx), await valuesOf(gradient)];
    });
  const waits = customGradientAsync({ name: 'cube', forward: later(forward), backward: later(backward) });
  expect(await profile(vjp, customGradient({ name: 'cube', forward, backward }))).toEqual([12, 16, [12]]);
  expect(await profile(vjpAsync, waits)).toEqual([12, 16, [12]]);
});
