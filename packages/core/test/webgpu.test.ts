import { add, type Context, createContext, reshape, sumTo } from '@wgops/core';
import { backendOf, memoryOf } from '@wgops/core/kernel';
import { valuesOf } from '@wgops/testing';
import { requestDefaultDevice } from '@wgops/testing/targets';
import { wgopsError } from '@wgops/testing/vitest';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { unary } from './support.js';

const [MAP_READ, COPY_SRC, COPY_DST, STORAGE] = [0x01, 0x04, 0x08, 0x80];

let device: GPUDevice;
let ctx: Context;
beforeEach(async () => {
  device = await requestDefaultDevice();
  ctx = await createContext({ device });
});
afterEach(() => {
  ctx.dispose();
  device.destroy();
  vi.restoreAllMocks();
});

function bufferOf(values, usage = STORAGE | COPY_SRC | COPY_DST) {
  const buffer = device.createBuffer({ size: 4 * values.length, usage, mappedAtCreation: true });
  new Float32Array(buffer.getMappedRange()).set(values);
  buffer.unmap();
  return buffer;
}

/** Reads a buffer as another library would, knowing nothing of the context. */
async function readRaw(buffer, count) {
  const staging = device.createBuffer({ size: 4 * count, usage: MAP_READ | COPY_DST });
  const encoder = device.createCommandEncoder();
  encoder.copyBufferToBuffer(buffer, 0, staging, 0, 4 * count);
  device.queue.submit([encoder.finish()]);
  await staging.mapAsync(1);
  return [...new Float32Array(staging.getMappedRange())];
}

describe('sharing a device', () => {
  test('a wrapped buffer is used in place, counts for nothing, and outlives the context with its device', async () => {
    const buffer = bufferOf([1, 2, 3, 4]);
    const x = ctx.wrap(buffer, [3]);
    expect([ctx.device === device, x.buffer === buffer, ctx.memory().liveBytes]).toEqual([true, true, 0]);
    add(x, x, { out: x });
    x.dispose();
    ctx.dispose();
    expect(await readRaw(buffer, 4)).toEqual([2, 4, 6, 4]);
  });

  test("after flush, the owner's work comes after ours", async () => {
    const buffer = bufferOf([1, 2]);
    const doubled = add(ctx.wrap(buffer, [2]), ctx.wrap(buffer, [2]));
    ctx.flush();
    device.queue.writeBuffer(buffer, 0, Float32Array.of(0, 0));
    expect(await readRaw(doubled.buffer, 2)).toEqual([2, 4]);
  });

  test("wrapping a tensor's own buffer shares it, unless the tensor is gone", async () => {
    const x = ctx.tensor([1, 2], [2]);
    const { buffer } = x;
    const again = ctx.wrap(buffer, [2]);
    x.dispose();
    await ctx.sync();
    ctx.tensor([9, 9], [2]);
    expect(await valuesOf(again)).toEqual([1, 2]);
    again.dispose();
    expect(() => ctx.wrap(buffer, [2])).toThrow(wgopsError('DISPOSED', /^wrap: /));
  });

  test('an unfit buffer is refused', async () => {
    expect(() => ctx.wrap([1], [1])).toThrow(wgopsError('INVALID_ARGUMENT', /a GPUBuffer/));
    expect(() => ctx.wrap(bufferOf([1]), [2])).toThrow(wgopsError('INVALID_SHAPE', /at least 8 bytes, got 4/));
    expect(() => ctx.wrap(bufferOf([1], COPY_SRC), [1])).toThrow(wgopsError('INVALID_ARGUMENT', /STORAGE/));
    const x = ctx.wrap(bufferOf([1], STORAGE), [1]);
    await expect(x.read()).rejects.toThrow(wgopsError('INVALID_ARGUMENT', /^read: .*COPY_SRC/));
    const copying = unary('copying', 'webgpu', () => {});
    expect(() => copying(x, x)).toThrow(wgopsError('INVALID_ARGUMENT', /^copying: .*COPY_DST/));
    // A kernel that works in place needs no copy.
    expect(await valuesOf(add(add(x, x, { out: x }), x))).toEqual([4]);
  });

  test("a refusal gives the buffer's label, and covers a kernel that clears its output", () => {
    const buffer = device.createBuffer({ label: 'keys', size: 4, usage: STORAGE });
    expect(() => ctx.wrap(buffer, [2])).toThrow(wgopsError('INVALID_SHAPE', /^wrap: .*"keys"/));
    const clear = unary('clear', 'webgpu', ({ inputs }) => backendOf(ctx).zero(memoryOf(inputs.x), 4));
    expect(() => clear(ctx.wrap(buffer, [1]))).toThrow(wgopsError('INVALID_ARGUMENT', /^clear: .*"keys".*COPY_DST/));
  });
});

describe('a first call', () => {
  const spyOnCompiling = () =>
    ['createComputePipeline', 'createComputePipelineAsync'].map((name) => vi.spyOn(device, name));

  test('compiles off this thread, and so do those that are made while it waits', async () => {
    const [blocking, background] = spyOnCompiling();
    const x = ctx.tensor([1, 2], [2]);
    const doubled = add(x, x);
    await undefined;
    await undefined;
    expect(await valuesOf(sumTo(doubled, []))).toEqual([6]);
    expect([blocking, background].map(({ mock }) => mock.calls.length)).toEqual([0, 2]);
  });

  test.each([false, true])(
    'is submitted by a flush, which compiles what it must (after a yield: %s)',
    async (yields) => {
      const [blocking, background] = spyOnCompiling();
      const x = ctx.tensor([1, 2], [2]);
      const doubled = add(x, x);
      if (yields) await undefined;
      ctx.flush();
      expect(await readRaw(doubled.buffer, 2)).toEqual([2, 4]);
      await ctx.sync();
      expect([blocking, background].map(({ mock }) => mock.calls.length)).toEqual([1, Number(yields)]);
    },
  );
});

describe('in a loop', () => {
  /** Adds a fresh upload to a running total, `steps` times. */
  function count(steps, length = 100) {
    return ctx.scope(() => {
      const total = ctx.zeros([length]);
      const one = ctx.tensor([1], []);
      for (let step = 0; step < steps; step++) ctx.scope(() => void add(total, one, { out: total }));
      return sumTo(reshape(total, [-1]), []);
    });
  }

  async function warmUp() {
    count(1).dispose();
    await ctx.sync();
  }

  test('a hundred calls are one submission, the first time too', async () => {
    const submit = vi.spyOn(device.queue, 'submit');
    expect(await valuesOf(count(100))).toEqual([10_000]);
    expect(submit).toHaveBeenCalledTimes(1);
  });

  test('a long stretch starts the GPU before the caller yields', async () => {
    await warmUp();
    const submit = vi.spyOn(device.queue, 'submit');
    const result = count(300);
    expect(submit).toHaveBeenCalledTimes(2);
    expect(await valuesOf(result)).toEqual([30_000]);
  });

  test('later steps allocate nothing and compile nothing, though the length changes', async () => {
    await warmUp();
    const made = ['createBuffer', 'createShaderModule'].map((method) => vi.spyOn(device, method));
    for (const length of [97, 98, 101, 104]) {
      count(1, length).dispose();
      await ctx.sync();
    }
    expect(made.map((spy) => spy.mock.calls.length)).toEqual([0, 0]);
  });

  test('a step finds the bind groups of the last, in whatever order that freed its tensors', async () => {
    const x = ctx.tensor([1, 2], [2]);
    const step = (freeing) => {
      const first = add(x, x);
      const second = add(first, x);
      const sums = [first, second, add(second, first)];
      for (const at of freeing) sums[at].dispose();
      return ctx.sync();
    };
    await step([0, 1, 2]);
    const made = vi.spyOn(device, 'createBindGroup');
    for (const freeing of [
      [1, 0, 2],
      [2, 0, 1],
      [0, 1, 2],
    ])
      await step(freeing);
    expect(made).not.toHaveBeenCalled();
  });

  test('an upload never lands in a buffer that queued work has yet to read', async () => {
    const doubled = [1, 2, 3].map((value) => ctx.scope(() => add(ctx.tensor([value], []), ctx.tensor([value], []))));
    expect(await Promise.all(doubled.map(valuesOf))).toEqual([[2], [4], [6]]);
  });

  test('zeros are zero in a buffer that is reused', async () => {
    ctx.tensor([7, 7], [2]).dispose();
    expect(await valuesOf(ctx.zeros([2]))).toEqual([0, 0]);
  });

  test('ever larger tensors do not pile up in the pool', async () => {
    const sizes = Array.from({ length: 24 }, (_, step) => Math.round(2 ** (20 + step / 8)));
    for (const size of sizes) ctx.zeros([size]).dispose();
    await ctx.sync();
    const { reservedBytes, peakBytes } = ctx.memory();
    expect(reservedBytes).toBeLessThan(2 * peakBytes + 64 * 2 ** 20);
  });
});
