import './node.js';
import { add, type Context, createContext, vjp } from '@wgops/core';
import { flashmaskAttention } from '@wgops/flashmask';
import { requestDefaultDevice } from '@wgops/testing/targets';
import { wgopsError } from '@wgops/testing/vitest';
import { afterEach, beforeAll, beforeEach, expect, test, vi } from 'vitest';
import { passedChecks } from './testing.js';

const { STORAGE, COPY_SRC, COPY_DST } = GPUBufferUsage;

let device: GPUDevice;
let ctx: Context;
beforeAll(async () => {
  device = await requestDefaultDevice();
  return () => device.destroy();
});
beforeEach(async () => {
  ctx = await createContext({ device });
});
afterEach(() => {
  ctx.dispose();
  vi.restoreAllMocks();
});

function bufferOf(values) {
  const buffer = device.createBuffer({ size: 4 * values.length, usage: STORAGE | COPY_SRC | COPY_DST });
  device.queue.writeBuffer(buffer, 0, Float32Array.from(values));
  return buffer;
}

const contentsOf = async (buffer) => [...(await ctx.wrap(buffer, [buffer.size / 4]).read())];

test('the example agrees with the host', async () => {
  expect(await passedChecks(() => import('./webgpu.js'))).toHaveLength(1);
});

test('no scope, pullback or context destroys or recycles what is borrowed', async () => {
  // The pool's smallest size, so that it could take the buffer for one of its own.
  const values = Array.from({ length: 64 }, (_, at) => at);
  const buffer = bufferOf(values);
  const destroyed = [GPUBuffer, GPUDevice].map(({ prototype }) => vi.spyOn(prototype, 'destroy'));
  ctx.scope(() => {
    const x = ctx.wrap(buffer, [64]);
    vjp((x) => add(x, x), [x]).pullback(x);
  });
  for (let made = 0; made < 8; made++) ctx.zeros([64]);
  ctx.dispose();

  const [buffers, devices] = destroyed.map((spy) => spy.mock.contexts);
  expect([buffers.length > 0, buffers.includes(buffer), devices.length]).toEqual([true, false, 0]);
  ctx = await createContext({ device });
  expect(await contentsOf(buffer)).toEqual(values);
});

test.each([1, 3, 5])('%i elements fit a buffer of just that size, and leave the rest of a longer one', async (size) => {
  const [exact, longer] = [bufferOf(Array(size).fill(1)), bufferOf(Array(8).fill(7))];
  const x = ctx.wrap(exact, [size]);
  add(x, x, { out: ctx.wrap(longer, [size]) });
  expect(await contentsOf(longer)).toEqual(Array(8).fill(7).fill(2, 0, size));
});

test("each call sees the owner's latest write, through a long run with no wait", async () => {
  const [term, total] = [bufferOf([0]), bufferOf([0])];
  const [x, sum] = [term, total].map((buffer) => ctx.wrap(buffer, [1]));
  for (let value = 1; value <= 200; value++) {
    device.queue.writeBuffer(term, 0, Float32Array.of(value));
    ctx.scope(() => add(sum, add(x, x), { out: sum }));
    ctx.flush();
  }
  expect(await contentsOf(total)).toEqual([200 * 201]);
});

test('an unfit buffer is refused by name, at once and with no leak', async () => {
  const buffer = device.createBuffer({ size: 64, usage: STORAGE });
  expect(() => ctx.wrap(buffer, [33], 'f16')).toThrow(wgopsError('INVALID_SHAPE', /^wrap: .*68 bytes, got 64/));
  const x = ctx.wrap(buffer, [1, 1, 1, 16]);
  const inPlace = () => flashmaskAttention(x, x, x, { out: x });
  expect(inPlace).toThrow(wgopsError('INVALID_ARGUMENT', /^flashmaskAttention: .*COPY_DST/));
  await ctx.sync();
  expect(ctx.memory().liveBytes).toBe(ctx.memory().cachedBytes);
});

test('a buffer that is mapped, or of another device, rejects the next sync and spoils no other call', async () => {
  const other = await requestDefaultDevice();
  const unusable = [
    device.createBuffer({ size: 4, usage: STORAGE, mappedAtCreation: true }),
    other.createBuffer({ size: 4, usage: STORAGE }),
  ];
  for (const buffer of unusable) {
    const [x, out] = [ctx.tensor([1], [1]), bufferOf([0])];
    add(x, x, { out: ctx.wrap(buffer, [1]) });
    add(x, x, { out: ctx.wrap(out, [1]) });
    await expect(ctx.sync()).rejects.toThrow(wgopsError('DEVICE_ERROR', /^add: /));
    expect(await contentsOf(out)).toEqual([2]);
  }
  other.destroy();
});
