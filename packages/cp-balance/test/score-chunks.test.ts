import { masks } from '@wgops/mask';
import { contextForTests, wgopsError } from '@wgops/testing/vitest';
import { describe, expect, test } from 'vitest';
import { assignChunks, scoreChunks } from '../src/index.js';

describe.each(['cpu', 'webgpu'])('on %s', async (name) => {
  const ctx = await contextForTests(name);

  test('a mask in a tensor is balanced from its scores alone', async () => {
    const records = ctx.tensor(masks.causalDocument([11, 5]).rowIndices(), [1, 1, 16, 1], 'i32');
    const scores = await scoreChunks(records, { chunkSize: 2, causal: true }).read();
    expect(assignChunks(scores, { ranks: 2 }).loads).toEqual([13, 13]);
  });

  test('a negative record rejects the read', async () => {
    const scores = scoreChunks(ctx.tensor([2, -1], [1, 1, 2, 1], 'i32'), { chunkSize: 1, causal: true });
    await expect(scores.read()).rejects.toEqual(wgopsError('INVALID_MASK', /^scoreChunks: .*got -1/));
    await expect(ctx.sync()).rejects.toEqual(wgopsError('INVALID_MASK'));
  });

  test.each([
    ['INVALID_MASK', /2 or 4 when not causal/, [1, 1, 4, 1], { chunkSize: 2 }],
    ['INVALID_ARGUMENT', /chunkSize must be/, [1, 1, 4, 2], {}],
    ['TOO_LARGE', /u32 score/, [1, 1, 2 ** 16, 2], { chunkSize: 2 ** 16, tileRows: 1, tileKeys: 1 }],
  ])('%s: %s', (code, message, shape, options) => {
    expect(() => scoreChunks(ctx.zeros(shape, 'i32'), options)).toThrow(wgopsError(code, message));
  });
});
