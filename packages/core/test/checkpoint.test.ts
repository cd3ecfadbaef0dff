import { setImmediate as tick } from 'node:timers/promises';
import { add, checkpoint, checkpointAsync, grad, sumTo, valueAndGrad, valueAndGradAsync } from '@wgops/core';
import { contextForTests, wgopsError } from '@wgops/testing/vitest';
import { expect, test, vi } from 'vitest';
import { multiply, multiplyOperator } from './multiply.js';
import { consume, leakFreeVectors } from './support.js';

const ctx = await contextForTests('cpu');
const vector = leakFreeVectors(ctx);
const sum = (x) => sumTo(x, []);
const cubeTimes = (x, { w }) => multiply(multiply(multiply(x, x), x), w);

test('checkpoint gives the same gradients by calling the function again', async () => {
  const f = vi.fn(cubeTimes);
  const { x, w } = grad((tree) => sum(checkpoint(f)(tree.x, { w: tree.w, name: 'kept' })))({
    x: vector(1, 2),
    w: vector(5, 7),
  });
  expect([await consume(x), await consume(w)]).toEqual([
    [15, 84],
    [1, 8],
  ]);
  expect(f.mock.calls.map(([, { name }]) => name)).toEqual(['kept', 'kept']);
});

test('it holds the inside of one call at a time', () => {
  const block = (x) => Array.from({ length: 8 }).reduce((y) => multiply(y, x), x);
  const x = vector(...new Array(1000).fill(1));
  const [plain, saving] = [block, checkpoint(block)].map((f) => {
    ctx.resetPeakMemory();
    grad((x) => sum(Array.from({ length: 8 }).reduce((y) => f(y), x)))(x).dispose();
    return ctx.memory().peakBytes / x.byteLength;
  });
  expect(plain).toBeGreaterThan(64);
  expect(saving).toBeLessThan(plain / 2);
});

test('an argument that is not being differentiated costs no gradient', async () => {
  const run = vi.spyOn(multiplyOperator, 'run');
  const w = vector(3);
  expect(await consume(grad((x) => sum(checkpoint(multiply)(x, w)))(vector(2)))).toEqual([3]);
  // Forward, forward again, and one product backward.
  expect(run).toHaveBeenCalledTimes(3);
  run.mockRestore();
});

test('it nests, and has second derivatives', async () => {
  const w = vector(1);
  const cube = checkpoint((x) => checkpoint(cubeTimes)(x, { w }));
  const slope = (x) => sum(grad((y) => sum(cube(y)))(x));
  expect(await consume(grad(slope)(vector(5)))).toEqual([30]);
});

test('a differentiated tensor that is not an argument, and a promise, are errors', () => {
  const closing = grad((x) => sum(checkpoint((y) => multiply(y, x))(add(x, x))));
  expect(() => closing(vector(1))).toThrow(wgopsError('INVALID_ARGUMENT', /not among its inputs/));
  expect(() => checkpoint(async (x) => x)(vector(1))).toThrow(wgopsError('INVALID_ARGUMENT', /checkpointAsync/));
});

test('checkpointAsync takes a function that waits', async () => {
  const f = checkpointAsync(async (x, rest) => {
    await tick();
    return cubeTimes(x, rest);
  });
  const w = vector(5, 7);
  const { value, grad } = await valueAndGradAsync(async (x) => sum(await f(x, { w })))(vector(1, 2));
  expect([await consume(value), await consume(grad)]).toEqual([[61], [15, 84]]);
});

test('what a function returns beside its loss comes back, and is not differentiated', async () => {
  const f = valueAndGrad((x) => ({ loss: sum(multiply(x, x)), doubled: [add(x, x)], count: 2 }));
  const { value, grad } = f(vector(1, 3));
  expect(await Promise.all([value.loss, value.doubled[0], grad].map(consume))).toEqual([[10], [2, 6], [2, 6]]);
  expect(value.count).toBe(2);
  expect(() => valueAndGrad((x) => ({ loss: x }))(vector(1, 2))).toThrow(wgopsError('INVALID_SHAPE', /the loss in/));
  expect(() => valueAndGrad((x) => [sum(x), x])(vector(1))).toThrow(wgopsError('INVALID_ARGUMENT', /\{ loss, … \}/));
});
