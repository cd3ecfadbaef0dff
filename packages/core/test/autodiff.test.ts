import { add, cast, customGradient, grad, reshape, stopGradient, sumTo, valueAndGrad, vjp } from '@wgops/core';
import { contextForTests, wgopsError } from '@wgops/testing/vitest';
import { describe, expect, test } from 'vitest';
import { multiply } from './multiply.js';
import { consume, leakFreeVectors } from './support.js';

const sum = (x) => sumTo(x, []);
const square = (x) => multiply(x, x);

describe.each(['cpu', 'webgpu'])('on %s', async (target) => {
  const ctx = await contextForTests(target);
  const vector = leakFreeVectors(ctx);
  const evaluate = (work) => Promise.all(ctx.scope(work).map(consume));

  test('the first four orders of x⁴ match their closed forms', async () => {
    const derivative = (f) => grad((x) => sum(f(x)));
    const first = derivative((x) => square(square(x)));
    const second = derivative(first);
    const third = derivative(second);
    const results = await evaluate(() => [first, second, third, derivative(third)].map((f) => f(vector(2, -3))));
    expect(results).toEqual([
      [32, -108],
      [48, 108],
      [48, -72],
      [24, 24],
    ]);
  });

  test('an inner gradient does not confuse its variable with an outer one', async () => {
    // d/dx [x · d/dy (x + y)] is 1, not 2.
    const f = (x) => sum(multiply(x, grad((y) => sum(add(x, y)))(x)));
    expect(await consume(grad(f)(vector(5)))).toEqual([1]);
  });

  test('gradients come in the form of the inputs, with none for what is not a float tensor', async () => {
    const ids = ctx.tensor([1], [1], 'i32');
    const parameters = { layers: [{ w: vector(2, 3) }, { w: vector(4) }], unused: vector(9), ids, name: 'net' };
    const loss = ({ layers: [a, b] }, x) => sum(multiply(multiply(a.w, b.w), x));
    const { value, grad: gradient } = valueAndGrad(loss)(parameters, vector(1, 10));
    ids.dispose();
    expect(gradient).toMatchObject({ ids: undefined, name: undefined });
    const tensors = [value, gradient.layers[0].w, gradient.layers[1].w, gradient.unused];
    expect(await Promise.all(tensors.map(consume))).toEqual([[128], [4, 40], [32], [0]]);
  });

  test('a pullback runs many times, and an absent cotangent is zero', async () => {
    const results = await evaluate(() => {
      const { pullback } = vjp((x) => ({ squared: square(x), same: [x, x] }), [vector(3)]);
      const one = vector(1);
      return [{ squared: one }, { squared: one, same: [one, one] }, undefined].flatMap(pullback);
    });
    expect(results).toEqual([[6], [8], [0]]);
  });

  test('gradients pass through reshape and cast, and stop at stopGradient and at integers', async () => {
    const through = (x) => cast(square(cast(reshape(x, [2, 1]), 'bf16')), 'f32');
    const stopped = (x) => add(multiply(x, stopGradient(x)), cast(cast(x, 'i32'), 'f32'));
    const results = await evaluate(() => [through, stopped].map((f) => grad((x) => sum(f(x)))(vector(3, 4))));
    expect(results).toEqual([
      [6, 8],
      [3, 4],
    ]);
  });

  test('updating one gradient in place changes neither another nor the cotangent', async () => {
    const results = await evaluate(() => {
      const cotangent = ctx.tensor([1], [1]);
      const [da, db] = vjp((a, b) => add(a, b), [vector(0), vector(0)]).pullback(cotangent);
      return [add(da, da, { out: da }), db, cotangent];
    });
    expect(results).toEqual([[2], [1], [1]]);
  });

  test('a pullback holds what it saved, and no more, until it is disposed', async () => {
    const [x, one] = [ctx.tensor([3], [1]), vector(1)];
    const before = ctx.memory().liveBytes;
    const { output, pullback } = vjp((y) => square(add(add(y, y), y)), [x]);
    x.dispose();
    output.dispose();
    expect(ctx.memory().liveBytes).toBe(before);
    expect(await consume(pullback(one)[0])).toEqual([54]);
    pullback.dispose();
    expect(() => pullback(one)).toThrow(wgopsError('DISPOSED', /^pullback: /));
  });

  test('overwriting a saved tensor, even through a view, is caught', () => {
    const x = vector(3);
    ctx.scope(() => {
      const { pullback } = vjp(square, [x]);
      add(x, x, { out: reshape(x, [1]) });
      expect(() => pullback(x)).toThrow(wgopsError('OVERWRITTEN', /^multiply: /));
    });
  });

  test('a custom gradient replaces the true one', async () => {
    const straightThrough = customGradient({
      name: 'truncate',
      forward: (x) => ({ output: cast(cast(x, 'i32'), 'f32') }),
      backward: (cotangent) => [cotangent],
    });
    expect(await consume(grad((x) => sum(square(straightThrough(x))))(vector(2.5)))).toEqual([4]);
  });

  test('a custom gradient has a second order if it saves its inputs, and says so if it saves more', async () => {
    const cube = (save, slope) =>
      customGradient({
        name: 'cube',
        forward: (x) => ({ output: multiply(square(x), x), saved: save(x) }),
        backward: (cotangent, saved) => [multiply(cotangent, multiply(slope(saved), vector(3)))],
      });
    const same = (x) => x;
    const second = (f) => grad((x) => sum(grad((y) => sum(f(y)))(x)))(vector(2));
    expect(await consume(second(cube(same, square)))).toEqual([12]);
    expect(await consume(grad((x) => sum(cube(square, same)(x)))(vector(2)))).toEqual([12]);
    expect(() => second(cube(square, same))).toThrow(wgopsError('NO_GRADIENT', /^cube: .*second-order/));
  });

  const custom = (backward, forward = (x) => ({ output: x })) => customGradient({ name: 'mine', forward, backward });

  // biome-ignore format: a table
  test.each([
    ['INVALID_ARGUMENT', /^add: out must be absent in a call that is being differentiated/, (x) => vjp((y) => add(y, y, { out: x }), [x])],
    ['INVALID_SHAPE', /^grad: the result of f must be one number/, (x) => grad(square)(x)],
    ['INVALID_ARGUMENT', /^grad: f must be a function/, (x) => grad(x)],
    ['INVALID_ARGUMENT', /^vjp: the inputs must be an array/, (x) => vjp(square, x)],
    ['INVALID_ARGUMENT', /^vjp: the result of f must be a tensor/, (x) => vjp((y) => square(y).size, [x])],
    ['INVALID_ARGUMENT', /^vjp: .* use vjpAsync/, (x) => vjp(async (y) => square(y), [x])],
    ['INVALID_SHAPE', /^pullback: the shape of cotangent must be \[2\], got \[\]/, (x) => vjp(square, [x]).pullback(sum(x))],
    ['INVALID_ARGUMENT', /^pullback: cotangent.b must be absent/, (x) => vjp((a) => ({ a }), [x]).pullback({ b: x })],
    ['INVALID_SHAPE', /^mine: the shape of the result of backward\[0\]/, (x) => vjp(custom((c) => [sum(c)]), [x]).pullback(x)],
    ['INVALID_ARGUMENT', /^customGradient: backward must be a function/, () => custom(null)],
    ['INVALID_ARGUMENT', /^customGradient: name must be a string/, () => customGradient()],
    ['INVALID_ARGUMENT', /^mine: .* not among its inputs/, (x) => vjp((y) => custom(() => [], () => ({ output: y }))(x), [x])],
  ])('%s: %s', (code, message, call) => {
    expect(() => ctx.scope(() => call(vector(1, 2)))).toThrow(wgopsError(code, message));
  });
});
