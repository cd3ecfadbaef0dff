// The conformance cases show that a redo gives the right values. These show that it runs only where it is needed.
import { vjp } from '@wgops/core';
import { flashmaskAttention, masks } from '@wgops/flashmask';
import { normals } from '@wgops/testing';
import { contextForTests } from '@wgops/testing/vitest';
import { afterEach, expect, test, vi } from 'vitest';

const ctx = await contextForTests('webgpu');
const LENGTH = 300;

afterEach(() => vi.restoreAllMocks());

/** The tokens that the forward and the backward mark. `edit` changes the elements of `v`. */
async function markedTokens(dtype, mask, edit = (value) => value) {
  const marks = [0, 1].map(() => ctx.zeros([1 + LENGTH], 'u32'));
  const [unused, zeros] = [[...marks], ctx.zeros.bind(ctx)];
  vi.spyOn(ctx, 'zeros').mockImplementation((shape, type) =>
    String(shape) === String(1 + LENGTH) ? unused.shift() : zeros(shape, type),
  );
  ctx.scope(() => {
    const [q, k, v, dOut] = [0, 1, 2, 3].map((seed) => {
      const values = normals(LENGTH * 16, seed).map((value, at) => (seed === 2 ? edit(value, at >> 4) : value));
      return ctx.tensor(values, [1, LENGTH, 1, 16], dtype);
    });
    vjp((...inputs) => flashmaskAttention(...inputs, { mask, variant: 'matrix' }), [q, k, v]).pullback(dOut);
  });
  expect(unused).toEqual([]);
  const words = await Promise.all(marks.map((tensor) => tensor.read()));
  return words.map((own) => [...own.subarray(1).keys()].filter((token) => own[1 + token] !== 0));
}

const ORDINARY = {
  full: masks.full(LENGTH),
  causal: masks.causal(LENGTH),
  'a window': masks.slidingWindow(LENGTH, 20),
  'documents and padding': masks.causalDocument([1, 130, 2, 150], { totalLength: LENGTH }),
};

test.each(['f16', 'bf16'].flatMap((dtype) => Object.keys(ORDINARY).map((name) => [dtype, name])))(
  'normal samples in %s under the mask "%s" mark no row',
  async (dtype, name) => expect(await markedTokens(dtype, ORDINARY[name])).toEqual([[], []]),
);

test('a NaN marks the rows that see it, and none of another tile', async () => {
  const nanAt200 = (value, token) => (token === 200 ? Number.NaN : value);
  const [forward] = await markedTokens('f16', masks.causalDocument([128, 128, 44]), nanAt200);
  expect(forward).toEqual(expect.arrayContaining([200, 255]));
  expect(forward.filter((token) => token < 128 || token >= 256)).toEqual([]);
});

test("no block outside a tile's visible range is read", async () => {
  const nanFrom64 = (value, token) => (token < 64 ? value : Number.NaN);
  const [forward] = await markedTokens('f16', masks.document([40], { totalLength: LENGTH }), nanFrom64);
  expect(forward).toEqual([]);
});
