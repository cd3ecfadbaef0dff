import { setImmediate as tick } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { add, type Context, createContext, reshape, vjp } from '@wgops/core';
import { Structure, Structured } from '@wgops/core/kernel';
import { valuesOf } from '@wgops/testing';
import { wgopsError } from '@wgops/testing/vitest';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { multiply } from './multiply.js';

setFlagsFromString('--expose-gc');
const gc = runInNewContext('gc');

let ctx: Context;
afterEach(() => ctx.dispose());
const vector = (...values) => ctx.tensor(values, [values.length]);

/** A test that waits keeps its temporaries alive, so they are made in a call of their own. */
const call = (work) => work();
const drop = (work) => void work();

/** Collects until `bytes` have been reclaimed in all, and fails if more are. */
async function expectReclaimed(bytes) {
  await vi.waitUntil(() => gc() ?? ctx.memory().reclaimedBytes >= bytes, { timeout: 10_000, interval: 5 });
  gc();
  await tick();
  expect(ctx.memory().reclaimedBytes).toBe(bytes);
}

describe.each(['cpu', 'webgpu'])('on %s', (backend) => {
  beforeEach(async () => {
    ctx = await createContext({ backend });
  });

  test('a block is reclaimed once, when no handle leads to it and it was not disposed', async () => {
    const view = call(() => reshape(vector(1, 2), [2, 1]));
    const sum = call(() => add(vector(3), vector(4)));
    drop(() => ctx.keep(vector(0, 0, 0, 0)));
    drop(() => ctx.createScope().run(() => vector(0)));
    ctx.scope(() => void add(sum, sum));
    await expectReclaimed(28);
    expect(ctx.memory().liveBytes).toBe(12);
    // These take the reclaimed blocks.
    ctx.scope(() => void [9, 9, 9, 9].map((value) => vector(value, value)));
    expect(await Promise.all([view, sum].map(valuesOf))).toEqual([[1, 2], [7]]);
  });

  test('what a dropped pullback saved is reclaimed, though its output lives', async () => {
    const x = vector(3);
    const output = call(() => vjp((y) => multiply(add(y, y), y), [x]).output);
    await expectReclaimed(4);
    expect(await Promise.all([x, output].map(valuesOf))).toEqual([[3], [18]]);
  });

  test('values are reclaimed while others hold their structure', async () => {
    class Labelled extends Structured {
      around = null;
    }
    const structure = new Structure(ctx, [vector(0, 0)]);
    const holder = new Labelled(structure, vector(1));
    drop(() => new Labelled(structure, vector(2)));
    await expectReclaimed(4);
    expect([structure.disposed, await valuesOf(holder.values)]).toEqual([false, [1]]);
  });
});

describe('buffers', () => {
  beforeEach(async () => {
    ctx = await createContext({ backend: 'webgpu' });
  });

  test('one that is reclaimed is used again', async () => {
    drop(() => ctx.zeros([1000]));
    const { reservedBytes } = ctx.memory();
    await expectReclaimed(4000);
    ctx.zeros([1000]);
    expect(ctx.memory().reservedBytes).toBeLessThanOrEqual(reservedBytes);
  });

  test('one that was handed out is not reclaimed', async () => {
    const buffer = call(() => vector(1, 2).buffer);
    drop(() => vector(0));
    await expectReclaimed(4);
    ctx.scope(() => void [vector(8, 8), vector(9, 9)]);
    expect(await valuesOf(ctx.wrap(buffer, [2]))).toEqual([1, 2]);
  });

  test('one that was disposed cannot be wrapped, even when another tensor has it', async () => {
    const buffer = ctx.scope(() => ctx.zeros([2]).buffer);
    ctx.zeros([2]);
    expect(() => ctx.wrap(buffer, [2])).toThrow(wgopsError('DISPOSED'));
  });
});
