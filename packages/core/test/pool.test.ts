import { add, type Context, createContext } from '@wgops/core';
import { isSoftware, valuesOf } from '@wgops/testing';
import fc from 'fast-check';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { FreeList } from '../src/webgpu/free-list.js';

const MIB = 2 ** 20;

let ctx: Context;
beforeEach(async () => {
  ctx = await createContext({ backend: 'webgpu' });
});
afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
  ctx.dispose();
});

describe('idle buffers', () => {
  // The pool's clock then ticks only where a test says.
  beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] }));

  function peak() {
    ctx.scope(() => void [1, 2, 3].map(() => ctx.zeros([8 * MIB])));
    return ctx.sync();
  }

  async function smallSteps(count) {
    for (let step = 0; step < count; step++) {
      ctx.zeros([100]).dispose();
      await ctx.sync();
    }
  }

  test('are destroyed once a loop has stopped using them, and live ones stay', async () => {
    const kept = ctx.tensor([1, 2], [2]);
    await peak();
    const destroy = vi.spyOn(Object.getPrototypeOf(kept.buffer), 'destroy');
    await smallSteps(100);
    expect(ctx.memory().reservedBytes).toBeGreaterThan(96 * MIB);
    await smallSteps(100);
    expect(ctx.memory().reservedBytes).toBeLessThan(MIB);
    expect(destroy).toHaveBeenCalledTimes(3);
    expect(await valuesOf(kept)).toEqual([1, 2]);
  });

  test('are destroyed when the program stops computing, and no timer is left', async () => {
    await peak();
    await vi.advanceTimersByTimeAsync(25_000);
    expect([ctx.memory().reservedBytes, vi.getTimerCount()]).toEqual([0, 0]);
  });

  test('are made again only once by a loop that needs them seldom', async () => {
    await smallSteps(1);
    const create = vi.spyOn(ctx.device, 'createBuffer');
    const made = [];
    for (let round = 0; round < 4; round++) {
      await peak();
      await smallSteps(200);
      made.push(create.mock.calls.splice(0).length);
    }
    expect(made).toEqual([3, 3, 0, 0]);
  });
});

describe('a free list', () => {
  test('gives the oldest buffer, and to an upload the oldest that no queued work uses', () => {
    const actions = fc.array(
      fc.tuple(fc.constantFrom('add', 'add', 'take', 'upload', 'submit', 'expire'), fc.nat(999)),
      {
        size: 'large',
      },
    );
    const check = (steps) => {
      const list = new FreeList();
      let idle = [];
      let batch = 1;
      for (const [at, [action, number]] of steps.entries()) {
        if (action === 'submit') batch++;
        else if (action === 'add') {
          idle.push({ id: number * steps.length + at, lastBatch: batch - (number % 2) });
          list.add(idle.at(-1), batch);
          idle.sort((a, b) => a.id - b.id);
        } else if (action === 'expire') {
          const isOld = ({ id }) => id % 7 === number % 7;
          expect(new Set(list.takeAll(isOld))).toEqual(new Set(idle.filter(isOld)));
          idle = idle.filter((entry) => !isOld(entry));
        } else {
          const oldest = idle.find(({ lastBatch }) => action === 'take' || lastBatch < batch);
          expect(list.take(batch, action === 'upload')).toBe(oldest);
          idle = idle.filter((entry) => entry !== oldest);
        }
      }
    };
    fc.assert(fc.property(actions, check), { seed: 1 });
  });

  test('looks at few buffers for each that it takes back or gives, however many it holds', () => {
    const count = 2 ** 14;
    let looks = 0;
    const counting = { get: (entry, key) => ++looks && entry[key] };
    const list = new FreeList();
    for (let id = 0; id < count; id++) list.add(new Proxy({ id, lastBatch: 1 }, counting), 1);
    for (const overtakes of [true, false]) for (let at = 0; at < count; at++) list.take(1, overtakes);
    expect(looks / count).toBeLessThan(5 * Math.log2(count));
  });
});

test('30,000 different launches without a yield keep their order, and few bind groups at a time', async ({ skip }) => {
  skip(!isSoftware(ctx), 'a GPU may hold many more');
  // A spy would keep every bind group alive.
  const create = ctx.device.createBindGroup.bind(ctx.device);
  const counts = { made: 0, alive: 0, most: 0 };
  const registry = new FinalizationRegistry(() => counts.alive--);
  ctx.device.createBindGroup = (descriptor) => {
    const group = create(descriptor);
    registry.register(group, undefined);
    counts.made++;
    counts.most = Math.max(counts.most, ++counts.alive);
    return group;
  };
  const values = Array.from({ length: 174 }, (_, at) => at);
  const tensors = values.map((value) => ctx.tensor([value], [], 'i32'));
  await add(tensors[0], tensors[1]).read();
  for (const i of values.keys()) {
    for (const j of values.keys()) {
      add(tensors[i], tensors[j], { out: tensors[i] });
      values[i] = (values[i] + values[j]) | 0;
    }
  }
  expect((await Promise.all(tensors.map(valuesOf))).flat()).toEqual(values);
  expect(counts.made).toBeGreaterThan(30_000);
  expect(counts.most).toBeLessThan(12_000);
});
