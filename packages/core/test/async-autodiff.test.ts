import { setImmediate as tick } from 'node:timers/promises';
import { add, customGradientAsync, reshape, sumTo, valueAndGradAsync, vjp, vjpAsync } from '@wgops/core';
import { contextForTests, wgopsError } from '@wgops/testing/vitest';
import { describe, expect, test, vi } from 'vitest';
import { multiply } from './multiply.js';
import { consume, leakFreeVectors } from './support.js';

const sum = (x) => sumTo(x, []);

/** The identity, with a wait in each direction. */
const delay = (backward = async (cotangent) => [cotangent]) =>
  customGradientAsync({
    name: 'delay',
    forward: (x) => tick().then(() => ({ output: x })),
    backward: (cotangent) => tick().then(() => backward(cotangent)),
  });

/** Gives each of two callers the sum of what both brought. Neither goes on until the other has come. */
function meetingPoint() {
  let waiting = null;
  return (x) =>
    new Promise((resolve) => {
      const other = waiting;
      waiting = other ? null : { x, resolve };
      if (!other) return;
      other.resolve(add(x, other.x));
      resolve(add(x, other.x));
    });
}

describe.each(['cpu', 'webgpu'])('on %s', async (target) => {
  const ctx = await contextForTests(target);
  const vector = leakFreeVectors(ctx);
  const read = ({ value, grad }) => Promise.all([value, grad].map(consume));

  test('functions that wait interleave, each with its own history', async () => {
    const power = valueAndGradAsync(async (x, exponent) => {
      let product = x;
      for (let done = 1; done < exponent; done++) {
        await product.read();
        product = multiply(product, x);
      }
      return sum(product);
    });
    const x = vector(2);
    const results = await Promise.all([3, 4, 5].map((exponent) => power(x, exponent).then(read)));
    expect(results.map((pair) => pair.flat())).toEqual([
      [8, 12],
      [16, 32],
      [32, 80],
    ]);
  });

  test('two ranks meet at a collective in both directions', async () => {
    const meet = meetingPoint();
    const allReduce = customGradientAsync({
      name: 'allReduce',
      forward: async (x) => ({ output: await meet(x) }),
      backward: async (cotangent) => [await meet(cotangent)],
    });
    const step = valueAndGradAsync(async (x, weight) => sum(multiply(await allReduce(multiply(x, x)), weight)));
    const results = await Promise.all([step(vector(2), vector(1)).then(read), step(vector(3), vector(10)).then(read)]);
    // The two losses add up to 11 (x₀² + x₁²).
    expect(results.map((pair) => pair.flat())).toEqual([
      [13, 44],
      [130, 66],
    ]);
  });

  test('the asynchronous forms nest for a second order', async () => {
    const slope = valueAndGradAsync(async (x) => sum(multiply(multiply(await delay()(x), x), x)));
    const curvature = valueAndGradAsync(async (x) => sum((await slope(x)).grad));
    expect(await read(await curvature(vector(2)))).toEqual([[12], [12]]);
  });

  test('an outer function frees an inner gradient that is not a sum', async () => {
    const slope = valueAndGradAsync(async (x, weight) => sum(multiply(x, weight)));
    const outer = valueAndGradAsync(async (weight) => sum((await slope(weight, weight)).grad));
    expect(await read(await outer(vector(2)))).toEqual([[2], [1]]);
  });

  test('inputs and cotangents may be disposed while the work waits', async () => {
    const [x, cotangent] = [ctx.tensor([3], [1]), ctx.tensor([10], [1])];
    const pending = vjpAsync(async (y) => multiply(await delay()(y), y), [x]);
    x.dispose();
    const { output, pullback } = await pending;
    const gradients = pullback(cotangent);
    cotangent.dispose();
    expect(await Promise.all([output, ...(await gradients)].map(consume))).toEqual([[9], [60]]);
    pullback.dispose();
  });

  test('a failure in either direction rejects, and leaks nothing', async () => {
    const fail = () => Promise.reject(new Error('lost a peer'));
    const early = valueAndGradAsync((x) => multiply(x, x).read().then(fail));
    const late = valueAndGradAsync(async (x) => sum(await delay(fail)(multiply(x, x))));
    const wide = valueAndGradAsync(async (x) => multiply(x, x));
    await expect(early(vector(1))).rejects.toThrow('lost a peer');
    await expect(late(vector(1))).rejects.toThrow('lost a peer');
    await expect(wide(vector(1, 2))).rejects.toThrow(wgopsError('INVALID_SHAPE', /one number/));
  });

  test('overwriting a saved tensor while the pullback waits is caught', async () => {
    const x = vector(3);
    const overwrite = async (cotangent) => {
      add(x, x, { out: x });
      return [cotangent];
    };
    const loss = valueAndGradAsync(async (y) => sum(await delay(overwrite)(multiply(y, y))));
    await expect(loss(x)).rejects.toThrow(wgopsError('OVERWRITTEN', /^multiply: /));
  });

  const overwritten = (message) => wgopsError('OVERWRITTEN', message);

  test('overwriting an input of a pending call is caught, even through a view', async () => {
    const x = vector(3);
    const pending = delay()(x);
    ctx.scope(() => void add(x, x, { out: reshape(x, [1]) }));
    await expect(pending).rejects.toThrow(overwritten(/^delay: an input, f32\[1\]/));
  });

  test('so is overwriting what a pending backward half was given', async () => {
    const square = customGradientAsync({
      name: 'square',
      forward: async (x) => ({ output: multiply(x, x), saved: x }),
      backward: (cotangent, x) => tick().then(() => [multiply(cotangent, add(x, x))]),
    });
    await ctx.scopeAsync(async () => {
      const [x, cotangent] = [vector(3), vector(1)];
      const { pullback } = await vjpAsync(square, [x]);
      for (const target of [cotangent, x]) {
        const pending = pullback(cotangent);
        add(target, target, { out: target });
        await expect(pending).rejects.toThrow(overwritten(/^square: a cotangent or saved tensor/));
      }
    });
  });

  test.each([
    ['an operator', (x) => multiply(x, x)],
    ['the input itself', (x) => x],
  ])('so is overwriting a cotangent that %s has yet to get', async (_, f) => {
    await ctx.scopeAsync(async () => {
      const { pullback } = await vjpAsync(async (x, y) => [f(x), await delay()(y)], [vector(3), vector(4)]);
      const late = vector(1);
      const pending = pullback([late, vector(1)]);
      add(late, late, { out: late });
      await expect(pending).rejects.toThrow(overwritten(/^pullback: a cotangent/));
    });
  });

  test('a write at any moment of a pending call gives the right result or an error', async () => {
    const twice = customGradientAsync({
      name: 'twice',
      forward: async (x) => ({ output: add(await x, x) }),
      backward: async (cotangent) => [await cotangent],
    });
    await ctx.scopeAsync(async () => {
      const { pullback } = await vjpAsync(twice, [vector(1)]);
      for (const [call, right] of [
        [twice, 2],
        [(x) => pullback(x).then(([gradient]) => gradient), 1],
      ]) {
        const outcomes = new Set();
        for (let microtasks = 0; microtasks < 30; microtasks++) {
          const x = ctx.tensor([1], [1]);
          const pending = call(x)
            .then(consume)
            .catch(({ code }) => code);
          for (let waited = 0; waited < microtasks; waited++) await undefined;
          add(x, x, { out: x });
          outcomes.add(String(await pending));
        }
        expect([...outcomes]).toEqual(['OVERWRITTEN', `${right}`]);
      }
    });
  });

  test('a call may update its own input after a wait, also through a view or an inner call', async () => {
    const updating = (update) =>
      customGradientAsync({
        name: 'update',
        forward: (x, state) => tick().then(async () => ({ output: x, saved: await update(x, state) })),
        backward: async (cotangent) => [cotangent],
      });
    const inner = updating((x, state) => void add(state, x, { out: reshape(state, [1]) }));
    const state = vector(10);
    await ctx.scopeAsync(async () => void (await updating(inner)(vector(1), state)));
    expect([...(await state.read())]).toEqual([11]);
  });

  test('vjp refuses a function with an asynchronous gradient', async () => {
    const abandoned = vi.fn(delay());
    expect(() => vjp(abandoned, [vector(1)])).toThrow(wgopsError('INVALID_ARGUMENT', /use vjpAsync/));
    (await abandoned.mock.results[0].value).dispose();
  });
});
