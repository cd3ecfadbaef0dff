// What is freed in a browser, where no scope can follow an await.
import { setImmediate as tick } from 'node:timers/promises';
import { add, customGradientAsync, valueAndGradAsync } from '@wgops/core';
import { contextForTests } from '@wgops/testing/vitest';
import { expect, test, vi } from 'vitest';
import { multiply } from './multiply.js';
import { consume, leakFreeVectors } from './support.js';

vi.mock('#async-context', () => import('../src/no-async-context.js'));

const ctx = await contextForTests('cpu');
const vector = leakFreeVectors(ctx);
const one = () => ctx.tensor([1], [1]);

test('a scope frees what is made before its first wait, and what it is given', async () => {
  const made = [];
  await ctx.scopeAsync(async (scope) => {
    made.push(one());
    await tick();
    made.push(scope.run(one), scope.add(one()), one());
  });
  expect(made.map(({ disposed }) => disposed)).toEqual([true, true, true, false]);
  made[3].dispose();
});

test('autodiff also frees what follows from its inputs, and what a custom gradient returns', async () => {
  const twice = customGradientAsync({
    name: 'twice',
    forward: (x) => tick().then(() => ({ output: add(x, x), saved: one() })),
    backward: (cotangent) => tick().then(() => [add(cotangent, cotangent)]),
  });
  const step = valueAndGradAsync(async (x) => {
    const constant = add(one(), one());
    return multiply(multiply(await twice(x), x), constant);
  });
  const results = await Promise.all([3, 5].map((x) => step(vector(x))));
  expect(await Promise.all(results.flatMap(Object.values).map(consume))).toEqual([[36], [24], [100], [40]]);
});
