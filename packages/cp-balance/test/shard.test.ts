import { add, grad, sumTo, vjp } from '@wgops/core';
import { masks } from '@wgops/mask';
import { contextForTests, wgopsError } from '@wgops/testing/vitest';
import { describe, expect, test } from 'vitest';
import { range } from '../src/chunks.js';
import { planBalance, shard, unshard } from '../src/index.js';

const plan = planBalance(masks.causalDocument([11, 5]), { ranks: 2, chunkSize: 2, solver: 'greedy' });

describe.each(['cpu', 'webgpu'])('on %s', async (name) => {
  const ctx = await contextForTests(name);
  const tokens = ctx.tensor(range(16), [1, 16]);
  const half = ctx.zeros([1, 8]);

  test("a shard of the token numbers is the rank's positions, from a plan or its saved form", async () => {
    expect([...(await shard(tokens, plan, 0).read())]).toEqual([0, 1, 4, 5, 10, 11, 14, 15]);
    const out = ctx.zeros([1, 8]);
    expect(shard(tokens, JSON.parse(JSON.stringify(plan)), 1, { out })).toBe(out);
    expect([...(await out.read())]).toEqual([2, 3, 6, 7, 8, 9, 12, 13]);
  });

  test('one tensor given for two ranks gets both gradients', async () => {
    const [gradient] = vjp((x) => unshard([x, x], plan), [half]).pullback(tokens);
    expect([...(await gradient.read())]).toEqual([2, 4, 10, 12, 18, 20, 26, 28]);
  });

  test('the gradient can itself be differentiated', async () => {
    // The inner pullback spreads y over rank 1's tokens, so its own pullback picks those tokens out again.
    const spread = (y) => vjp((x) => shard(x, plan, 1), [tokens]).pullback(y)[0];
    expect([...(await vjp(spread, [half]).pullback(tokens)[0].read())]).toEqual([2, 3, 6, 7, 8, 9, 12, 13]);
    const total = grad((x) => sumTo(add(shard(x, plan, 0), shard(x, plan, 1)), []))(tokens);
    expect([...(await total.read())]).toEqual(Array(16).fill(1));
  });

  test('halves keep their bits, NaN payloads included', async () => {
    const bits = Uint16Array.from(range(48), (at) => 0x7c01 + at);
    const x = ctx.tensorFromBits(bits, [1, 16, 3], 'f16');
    expect(await unshard([shard(x, plan, 0), shard(x, plan, 1)], plan).readBits()).toEqual(bits);
  });

  test.each([
    ['INVALID_SHAPE', /shard: the shape of x must be \[1, 16\], got \[1, 8\]/, () => shard(half, plan, 0)],
    ['INVALID_ARGUMENT', /rank must be an integer from 0 to 1/, () => shard(tokens, plan, 2)],
    ['INVALID_ARGUMENT', /axis must be an integer from -2 to 1/, () => shard(tokens, plan, 0, { axis: 2 })],
    ['INVALID_SHAPE', /the shape of out/, () => shard(tokens, plan, 0, { out: tokens })],
    ['INVALID_ARGUMENT', /plan must be a Plan/, () => shard(tokens, 0, plan)],
    [
      'INVALID_ARGUMENT',
      /each of the 2 chunks once/,
      () => shard(tokens, { length: 16, chunkSize: 8, buckets: [[0], [2]] }, 0),
    ],
    ['INVALID_ARGUMENT', /shards.length must be 2/, () => unshard([half], plan)],
    ['INVALID_SHAPE', /the shape of shards\[1\] must be \[1, 8\]/, () => unshard([half, tokens], plan)],
    ['INVALID_DTYPE', /the dtype of shards\[1\]/, () => unshard([half, ctx.zeros([1, 8], 'f16')], plan)],
  ])('%s: %s', (code, message, call) => {
    expect(call).toThrow(wgopsError(code, message));
  });
});
