import { add, type Context, createContext, reshape, tensorsOf } from '@wgops/core';
import { cachedTensor } from '@wgops/core/kernel';
import { heldBytes, valuesOf } from '@wgops/testing';
import { wgopsError } from '@wgops/testing/vitest';
import { beforeEach, expect, test, vi } from 'vitest';

let ctx: Context;
beforeEach(async () => {
  ctx = await createContext({ backend: 'cpu' });
});
const one = () => ctx.tensor([1], [1]);
const live = () => heldBytes(ctx) / 4;

test('a scope frees all but its result, wherever in the result that is', () => {
  class Layer {
    weight = one();
  }
  const result = ctx.scope(() => {
    const cycle = { list: [add(one(), one())], map: new Map([['a', one()]]), layer: new Layer() };
    return Object.assign(cycle, { cycle });
  });
  expect([result.list[0], result.map.get('a'), result.layer.weight].map((x) => x.disposed)).toEqual([
    false,
    false,
    false,
  ]);
  expect(live()).toBe(3);
});

test('a result may be nested to any depth', () => {
  const list = ctx.scope(() => {
    let head = null;
    for (let link = 0; link < 20_000; link++) head = { tensor: add(one(), one()), next: head };
    return head;
  });
  expect(live()).toBe(20_000);
  expect(ctx.keep(list)).toBe(list);
  expect(() => tensorsOf(list)).toThrow(wgopsError('INVALID_ARGUMENT', /at most 256 levels/));
});

test('a result belongs to the scope outside, and a borrowed tensor stays with its owner', () => {
  const borrowed = one();
  ctx.scope(() => {
    ctx.scope(() => [one(), borrowed]);
    expect(live()).toBe(2);
  });
  expect([live(), borrowed.disposed]).toEqual([1, false]);
});

test('a kept tensor outlives every scope, even if it is returned on the way', () => {
  let kept = null;
  ctx.scope(() => {
    kept = ctx.scope(() => ctx.keep(one()));
  });
  expect(kept.disposed).toBe(false);
  kept[Symbol.dispose]();
  kept.dispose();
  expect(live()).toBe(0);
});

test('a view keeps the memory of a source that the scope freed', async () => {
  const view = ctx.scope(() => reshape(ctx.tensor([1, 2], [2]), [2, 1]));
  expect(await valuesOf(view)).toEqual([1, 2]);
  view.dispose();
  expect(live()).toBe(0);
});

test('a scope that throws frees everything', () => {
  expect(() => ctx.scope(() => add(one(), null))).toThrow(wgopsError('INVALID_ARGUMENT'));
  expect(live()).toBe(0);
});

test('a scope refuses a promise, and names what to use', () => {
  expect(() => ctx.scope(async () => one())).toThrow(wgopsError('INVALID_ARGUMENT', /scopeAsync/));
  expect(live()).toBe(0);
});

test('explicit scopes interleave', async () => {
  const task = async (scope, steps) => {
    let sum = scope.run(one);
    for (let step = 0; step < steps; step++) {
      await sum.read();
      sum = scope.run(() => add(sum, sum));
    }
    return sum;
  };
  const [first, second] = [ctx.createScope(), ctx.createScope()];
  const [a, b] = await Promise.all([task(first, 2), task(second, 3)]);
  first.dispose();
  expect([a.disposed, live()]).toEqual([true, 4]);
  second.release(b);
  second.dispose();
  expect([await valuesOf(b), live()]).toEqual([[8], 1]);
  expect(() => first.run(one)).toThrow(wgopsError('DISPOSED'));
});

test('the peak counts what has been freed since, until it is reset', () => {
  ctx.scope(() => add(one(), one()));
  expect(ctx.memory()).toMatchObject({ liveBytes: 4, peakBytes: 12 });
  ctx.resetPeakMemory();
  expect(ctx.memory().peakBytes).toBe(4);
});

test('a disposed context takes its tensors with it', async () => {
  const x = one();
  ctx.dispose();
  ctx.dispose();
  x.dispose();
  expect(live()).toBe(0);
  expect(one).toThrow(wgopsError('DISPOSED', /context/));
  expect(() => add(x, x)).toThrow(wgopsError('DISPOSED', /context/));
  await expect(ctx.sync()).rejects.toThrow(wgopsError('DISPOSED'));
});

test('the cache outlives scopes, drops its least recent entry, and leaves handles valid', async () => {
  const make = vi.fn(one);
  const held = cachedTensor(ctx, 'dropped', make);
  for (let key = 0; key < 100; key++) {
    ctx.scope(() => void [cachedTensor(ctx, 'hot', make), cachedTensor(ctx, `${key}`, one)]);
  }
  expect(make).toHaveBeenCalledTimes(2);
  expect(ctx.memory()).toMatchObject({ cachedBytes: 64 * 4, liveBytes: 65 * 4 });
  expect(await valuesOf(held)).toEqual([1]);
});
