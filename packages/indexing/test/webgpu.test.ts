import { vjp } from '@wgops/core';
import { integers, normals, valuesOf } from '@wgops/testing';
import { contextForTests, wgopsError } from '@wgops/testing/vitest';
import { expect, onTestFinished, test, vi } from 'vitest';
import { argmax, embedding, indexGet, indexPut, prepareIds, sample, slice, split, topK } from '../src/index.js';
import { toolsFor } from './support.js';

const ctx = await contextForTests('default-limits');
const { run, floats, ids } = toolsFor(ctx);

function spyOn(object, method) {
  const spy = vi.spyOn(object, method);
  onTestFinished(() => spy.mockRestore());
  return spy;
}

/** The label of each shader that `work` launches. */
function shadersOf(work) {
  const launch = spyOn(ctx.engine, 'launch').mockClear();
  run(work);
  return launch.mock.calls.map(([{ label }]) => label);
}

/** The function that gives the gradient of a lookup of `count` rows of 8. */
function gradientOf(rows, index, count) {
  const { pullback } = run(() => vjp((table) => embedding(table, index), [floats(normals(rows * 8, 0), [rows, 8])]));
  const cotangent = floats(normals(count * 8, 1), [count, 8]);
  return () => run(() => pullback(cotangent)[0]);
}

test('a get of a lone index is one dispatch of 16-byte copies, also when it is being differentiated', () => {
  const [table, at] = [floats(normals(80, 0), [10, 8], 'f16'), ids([3, 3, 9])];
  expect(shadersOf(() => vjp((own) => embedding(own, at), [table]))).toEqual([
    expect.stringMatching(/^gather .*"bytes":16/),
  ]);
});

test('a table that is too large for the cache, and so is read in slabs, gives its rows', async () => {
  const [rows, width] = [66, 2 ** 17];
  const elements = new Uint32Array(rows * width).map((_, at) => at);
  const table = run(() => ctx.tensorFromBits(elements, [rows, width], 'u32'));
  const picked = integers(rows / 2, 0, 0, rows - 1);
  expect(shadersOf(() => embedding(table, ids(picked)))).toEqual([expect.stringMatching(/"rank":3/)]);
  const result = await run(() => embedding(table, ids(picked))).read();
  expect(result.findIndex((value, at) => value !== picked[Math.floor(at / width)] * width + (at % width))).toBe(-1);
});

test('a put of a slice in place is one dispatch', () => {
  const [cache, step] = [floats(normals(160, 0), [2, 10, 8]), floats(normals(16, 0), [2, 8])];
  expect(shadersOf(() => indexPut(cache, [slice(), 7], step, { out: cache }))).toEqual([
    expect.stringMatching(/^scatter/),
  ]);
});

test('a put in place takes memory for its ids, and none for x', () => {
  const [x, at] = [run(() => ctx.zeros([500, 500])), ids([7, -1, 7])];
  ctx.resetPeakMemory();
  run(() => indexPut(x, [at, at], 0, { out: x }));
  const { peakBytes, liveBytes } = ctx.memory();
  expect(peakBytes - liveBytes).toBeLessThanOrEqual(8 * at.byteLength);
});

test('a gradient has the same bits each time, and with prepared ids, which spare it the keys and the sort', async () => {
  const at = ids(integers(3000, 0, 0, 999).map((id) => Math.floor(1000 / (id + 1)) - 1));
  const [plain, prepared] = [at, run(() => prepareIds(at, 1000))].map((index) => gradientOf(1000, index, 3000));
  const [first, ...others] = await Promise.all([plain, plain, prepared].map((gradient) => gradient().readBits()));
  expect(others).toEqual([first, first]);
  // The last launch copies the ids.
  const preparing = shadersOf(() => prepareIds(at, 1000)).slice(0, -1);
  expect(shadersOf(plain)).toEqual([...preparing, ...shadersOf(prepared)]);
});

test('new lengths compile nothing', async () => {
  const step = (rows, count) => gradientOf(rows, ids(integers(count, 0, 0, rows - 1)), count)().read();
  await step(1000, 3000);
  const compile = spyOn(ctx.device, 'createShaderModule');
  await step(1111, 2777);
  expect(compile).not.toHaveBeenCalled();
});

test('an id out of range writes nothing, even in place', async () => {
  const { buffer } = floats([1, 2, 3, 4, 5, 6, 7, 8]);
  const [x, whole] = run(() => [ctx.wrap(buffer, [4]), ctx.wrap(buffer, [8])]);
  run(() => indexPut(x, [ids([1, 4, -5, 7])], 0, { out: x }));
  await expect(ctx.sync()).rejects.toThrow(/out of range/);
  // The buffer's own tensors are faulty now, so its words are fetched past them.
  const copy = run(() => ctx.zeros([8]));
  ctx.flush();
  const encoder = ctx.device.createCommandEncoder();
  encoder.copyBufferToBuffer(whole.buffer, 0, copy.buffer, 0, 32);
  ctx.device.queue.submit([encoder.finish()]);
  expect(await valuesOf(copy)).toEqual([1, 0, 3, 4, 5, 6, 7, 8]);
});

test('an id out of range rejects the gradient too, where it sorts as if it were the last key', async () => {
  const at = ids(Array.from({ length: 2500 }, (_, position) => (position === 77 ? 1024 : position % 1024)));
  const gradient = gradientOf(1024, at, 2500)();
  await expect(gradient.read()).rejects.toEqual(
    wgopsError('INDEX_OUT_OF_RANGE', /^embedding: index 1024 .* length 1024$/),
  );
  await expect(ctx.sync()).rejects.toThrow();
});

test.each([
  ['the result', (x, index) => indexGet(x, index), [2, 2, 4096], 128],
  ['the keys', (x, index) => indexPut(x, index, 1), [2, 2], 8192],
  ['the values to add', (x, index) => indexPut(x, index, 1, { accumulate: true }), [2, 2, 4096], 128],
])('with several index arrays, nothing is queued if %s would be too large', (_, call, shape, side) => {
  const [x, rows, columns] = run(() => [ctx.zeros(shape), ctx.zeros([side, 1], 'i32'), ctx.zeros([side], 'i32')]);
  const execute = spyOn(ctx.engine, 'execute');
  expect(() => call(x, [rows, columns])).toThrow(wgopsError('TOO_LARGE', /^index(Get|Put): /));
  expect(execute).not.toHaveBeenCalled();
});

test('positions may take more than 65,535 workgroups', async () => {
  const side = 4097;
  const [rows, columns] = [0, 1].map((seed) => integers(side, seed, 0, 2));
  const x = floats([0, 1, 2, 3, 4, 5, 6, 7, 8], [3, 3]);
  const all = run(() => indexGet(x, [ids(rows, [side, 1]), ids(columns)]));
  expect(await valuesOf(run(() => indexGet(all, [-1])))).toEqual(columns.map((column) => 3 * rows.at(-1) + column));
});

test("a decoding step's operators take few launches", () => {
  const [logits, qkv] = [
    floats(normals(151_936, 0), [1, 151_936], 'bf16'),
    floats(normals(1152, 0), [1, 1152], 'bf16'),
  ];
  const launches = [
    () => split(qkv, [896, 128, 128], { axis: -1 }),
    () => argmax(logits),
    () => topK(logits, 27),
    () => topK(logits, 50),
    () => topK(logits, 2048),
    () => sample(logits, { seed: 0 }),
    () => sample(logits, { seed: 0, topK: 20, topP: 0.8 }),
  ].map((work) => shadersOf(work).length);
  expect(launches).toEqual([1, 2, 3, 4, 6, 2, 7]);
});
