// What happens at the limits of docs/limits.md, on a device with WebGPU's defaults.
import { add, cast, reshape } from '@wgops/core';
import { backendOf } from '@wgops/core/kernel';
import { lerp, where } from '@wgops/elementwise';
import { flashmaskAttention, flashmaskForward } from '@wgops/flashmask';
import { argsort, concat, embedding, indexGet, indexPut, nonzero, prepareIds } from '@wgops/indexing';
import { matmul } from '@wgops/linalg';
import { tileKinds } from '@wgops/mask';
import * as sparse from '@wgops/sparse';
import { contextForTests, wgopsError } from '@wgops/testing/vitest';
import { afterEach, describe, expect, test, vi } from 'vitest';

const ctx = await contextForTests('default-limits');
const LIMIT = 2 ** 27;
const N = 2 ** 13;

afterEach(() => vi.restoreAllMocks());

/** Checks that `call` is refused with `error`, having queued nothing and holding nothing. */
async function expectRefusal(call, error) {
  const { liveBytes } = ctx.memory();
  const execute = vi.spyOn(backendOf(ctx), 'execute');
  await expect(Promise.resolve().then(call)).rejects.toThrow(error);
  expect(execute.mock.results.filter(({ type }) => type === 'return')).toEqual([]);
  expect(ctx.memory().liveBytes).toBe(liveBytes);
  await ctx.sync();
}

describe('a tensor past the binding limit', () => {
  const [column, row] = [ctx.zeros([N, 1]), ctx.zeros([1, N])];
  const [down, across] = [ctx.zeros([N, 1], 'i32'), ctx.zeros([N], 'i32')];
  const condition = ctx.zeros([N, 1], 'bool');
  const [rowsOfBatch, columnsOfBatch] = [ctx.zeros([128, 1, 1, N]), ctx.zeros([1, 128, N, 1])];
  const square = ctx.zeros([2, 2]);
  const empty = sparse.cooTensor([[], []], ctx.zeros([0]), [N, N]);
  const halves = ctx.zeros([LIMIT / 4 + 2], 'f16');
  const [q, k, v] = [ctx.zeros([1, 2 ** 18, 1, 1]), ctx.zeros([1, 1, 1, 1]), ctx.zeros([1, 1, 1, 256])];
  const records = ctx.zeros([1, 1, N, 1], 'i32');
  const deep = reshape(row, [1, 1, N]);
  const wideRows = ctx.zeros([1, N], 'i32');

  test.each([
    ['zeros', () => ctx.zeros([LIMIT / 4 + 1])],
    ['tensor', () => ctx.tensor(new Uint8Array(LIMIT / 4 + 1), [LIMIT / 4 + 1])],
    ['zeros', () => ctx.zeros([2 ** 40, 0])],
    ['reshape', () => reshape(empty.values, [0, N, N])],
    ['cast', () => cast(halves, 'f32')],
    ['add', () => add(column, row)],
    ['lerp', () => lerp(column, row, 0.5)],
    ['where', () => where(condition, row, 0)],
    ['matmul', () => matmul(column, row)],
    ['matmul', () => matmul(rowsOfBatch, columnsOfBatch)],
    ['embedding', () => embedding(row, across)],
    ['concat', () => concat([halves, halves])],
    ['indexGet', () => indexGet(square, [down, across])],
    ['indexGet', () => indexGet(deep, [across, across])],
    ['indexPut', () => indexPut(square, [down, across], 1)],
    ['prepareIds', () => prepareIds([down, wideRows], [2, 2])],
    ['argsort', () => argsort(halves)],
    ['nonzero', () => nonzero(halves)],
    ['toDense', () => sparse.toDense(empty)],
    ['toCoo', () => sparse.toCoo(halves)],
    ['tileKinds', () => tileKinds(records, { causal: true, tileRows: 1, tileKeys: 1 })],
    ['flashmaskAttention', () => flashmaskAttention(q, k, v, { causal: true })],
  ])('is refused at once by %s, with both sizes', (name, call) =>
    expectRefusal(call, wgopsError('TOO_LARGE', new RegExp(`^${name}: .* takes \\d+ bytes, .* is ${LIMIT}$`))),
  );

  test('is one word more than a tensor that works', async () => {
    const largest = ctx.zeros([LIMIT / 4]);
    const last = indexGet(indexPut(largest, [-1], 7, { out: largest }), [-1]);
    expect([...(await last.read())]).toEqual([7]);
    largest.dispose();
  });
});

test('attention in place on a buffer without COPY_DST is refused before its mask is planned', () => {
  const STORAGE = 0x80;
  const x = ctx.wrap(ctx.device.createBuffer({ label: 'cache', size: 64, usage: STORAGE }), [1, 4, 1, 4]);
  const error = wgopsError('INVALID_ARGUMENT', /^flashmaskForward: .*"cache".*COPY_DST/);
  return expectRefusal(() => flashmaskForward(x, x, x, { causal: true, out: { out: x } }), error);
});
