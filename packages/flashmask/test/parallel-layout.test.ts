import { add, vjpAsync } from '@wgops/core';
import { planBalance } from '@wgops/cp-balance';
import { masks } from '@wgops/mask';
import { heldBytes, integers } from '@wgops/testing';
import { contextForTests, wgopsError } from '@wgops/testing/vitest';
import { afterEach, describe, expect, test } from 'vitest';
import { toBalanced, toContiguous } from '../src/parallel/index.js';
import { metered, runInScopes, takeRows } from './ranks.js';

const planOf = (length, ranks, chunkSize) => planBalance(masks.causal(length), { ranks, chunkSize });

/** Deals the tokens out one by one to learn the shards' lengths, then cuts the sequence. */
function contiguousTokens({ length, ranks }, rank) {
  const tokens = Array.from({ length }, (_, token) => token);
  const shardOf = tokens.map((token) => token % ranks).sort((a, b) => a - b);
  return tokens.filter((token) => shardOf[token] === rank);
}

describe.each(['cpu', 'webgpu'])('on %s', async (backend) => {
  const ctx = await contextForTests(backend);
  afterEach(() => expect(heldBytes(ctx)).toBe(0));

  const run = (ranks, program) => runInScopes(ctx, ranks, program);

  test.each([
    { dtype: 'f32', shape: [2, 32, 3], ranks: 4, chunkSize: 2 },
    { dtype: 'f16', shape: [3, 23, 3], ranks: 4, chunkSize: 3 },
    { dtype: 'bf16', shape: [1, 2, 23], axis: -1, ranks: 3, chunkSize: 5 },
    { dtype: 'i32', shape: [3], axis: 0, ranks: 5, chunkSize: 2 },
    { dtype: 'bool', shape: [2, 9], ranks: 1, chunkSize: 4 },
    { dtype: 'f32', shape: [0, 9, 2], ranks: 2, chunkSize: 2 },
  ])('$dtype $shape goes to $ranks balanced shards and back', async ({ dtype, shape, axis, ranks, chunkSize }) => {
    const along = ((axis ?? 1) + shape.length) % shape.length;
    const plan = planOf(shape[along], ranks, chunkSize);
    const size = shape.reduce((a, b) => a * b);
    const data = integers(size, 1, 0, dtype === 'bool' ? 1 : 255);
    await run(ranks, async (communicator, own) => {
      const options = { plan, communicator, axis };
      const tokens = contiguousTokens(plan, communicator.rank);
      const shard = takeRows(data, shape, along, tokens);
      const x = await own(ctx.tensor(shard, shape.with(along, tokens.length), dtype));
      const balanced = await own(toBalanced(x, options));
      const positions = plan.positions(communicator.rank);
      expect([balanced.dtype, balanced.shape]).toEqual([dtype, shape.with(along, positions.length)]);
      expect([...(await balanced.read())]).toEqual(takeRows(data, shape, along, positions));
      expect([...(await (await own(toContiguous(balanced, options))).read())]).toEqual(shard);
    });
  });

  const plan = planOf(21, 3, 2);
  const tensorOf = (tokens, factor = 1) =>
    ctx.tensor(
      Array.from(tokens, (token) => factor * token),
      [1, tokens.length],
    );

  test('only the tokens that change rank move', async () => {
    await run(3, async (link, own) => {
      const communicator = metered(link);
      const tokens = contiguousTokens(plan, link.rank);
      await own(toBalanced(await own(tensorOf(tokens)), { plan, communicator }));
      const foreign = plan.positions(link.rank).filter((token) => !tokens.includes(token));
      expect(communicator.received.slice(1)).toEqual([4 * foreign.length]);
    });
  });

  test('the gradient is the opposite trade, and has a gradient itself', async () => {
    await run(3, async (communicator, own) => {
      const [tokens, positions] = [contiguousTokens(plan, communicator.rank), plan.positions(communicator.rank)];
      const [x, dy, ddx] = await own([tensorOf(tokens), tensorOf(positions, 3), tensorOf(tokens, 5)]);
      const first = await own(vjpAsync((x) => toBalanced(add(x, x), { plan, communicator }), [x]));
      const second = await own(vjpAsync(async (dy) => (await first.pullback(dy))[0], [dy]));
      expect([...(await second.output.read())]).toEqual(tokens.map((token) => 6 * token));
      const [ddy] = await own(second.pullback(ddx));
      expect([...(await ddy.read())]).toEqual(Array.from(positions, (token) => 10 * token));
    });
  });

  test('calls in flight together do not mix, and their inputs may be disposed at once', async () => {
    await run(3, async (communicator, own) => {
      const tokens = contiguousTokens(plan, communicator.rank);
      const pending = [];
      for (const factor of [1, 2, 3]) {
        const x = tensorOf(tokens, factor);
        pending.push(own(toBalanced(x, { plan, communicator })));
        x.dispose();
        if (communicator.rank === 0) await pending.at(-1);
      }
      for (const [at, result] of (await Promise.all(pending)).entries()) {
        const expected = Array.from(plan.positions(communicator.rank), (token) => (at + 1) * token);
        expect([...(await result.read())]).toEqual(expected);
      }
    });
  });

  test('a shard of the wrong length is refused on every rank', async () => {
    const errors = await run(3, async (communicator, own) => {
      const x = await own(ctx.zeros([1, communicator.rank === 1 ? 8 : 7]));
      return toBalanced(x, { plan, communicator }).catch((error) => error);
    });
    const told = wgopsError('COMMUNICATION', /rank 1 could not take part .*\[1, 7\], got \[1, 8\]/);
    expect(errors).toEqual([told, wgopsError('INVALID_SHAPE', /x on rank 1 must be \[1, 7\]/), told]);
  });

  test('gradients that are taken in different orders are refused', async () => {
    const job = run(3, async (communicator, own) => {
      const x = await own(ctx.zeros([1, 7]));
      const trade = () => own(vjpAsync((x) => toBalanced(x, { plan, communicator }), [x]));
      const { output, pullback } = [await trade(), await trade()][communicator.rank === 2 ? 0 : 1];
      await pullback(output);
    });
    const message = /gradient of call 2 \(toBalanced\) on ranks 0, 1; the gradient of call 1 \(toBalanced\) on rank 2/;
    await expect(job).rejects.toEqual(wgopsError('COMMUNICATION', message));
  });

  test('a message that a communicator cuts short is an error', async () => {
    const job = run(3, async (link, own) => {
      const communicator = metered(link);
      const { allToAll, received } = communicator;
      communicator.allToAll = async (messages) =>
        (await allToAll(messages)).map((message) => message.subarray(received.length === 2 ? 4 : 0));
      await own(toBalanced(await own(ctx.zeros([1, 7])), { plan, communicator }));
    });
    await expect(job).rejects.toEqual(wgopsError('COMMUNICATION', /was to send \d+ bytes/));
  });
});
