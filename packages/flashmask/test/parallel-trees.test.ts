import { add, vjpAsync } from '@wgops/core';
import { heldBytes, integers, normals, roundTo } from '@wgops/testing';
import { contextForTests, wgopsError } from '@wgops/testing/vitest';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { allReduce, broadcast, runInProcess, splitCommunicator } from '../src/parallel/index.js';
import { spliceOperator } from '../src/parallel/splice.js';
import { metered } from './ranks.js';

const cpu = await contextForTests('cpu');
const webgpu = await contextForTests('webgpu');
afterEach(() => expect([cpu, webgpu].map(heldBytes)).toEqual([0, 0]));

const run = (ctx, ranks, program) => runInProcess(ranks, (communicator) => ctx.scopeAsync(() => program(communicator)));

const LEAVES = [
  ['f32', [7, 9]],
  ['bf16', [33]],
  ['f32', []],
  ['f16', [5, 3]],
  ['f32', [0, 4]],
  ['i32', [6]],
  ['bf16', [2, 50]],
];

function valuesOf(leaf, rank) {
  const [dtype, shape] = LEAVES[leaf];
  const [size, seed] = [shape.reduce((a, b) => a * b, 1), 10 * leaf + rank];
  return [...(dtype === 'i32' ? integers(size, seed, -999, 999) : normals(size, seed, { dtype }))];
}

const treeOn = (ctx, rank) => LEAVES.map(([dtype, shape], leaf) => ctx.tensor(valuesOf(leaf, rank), shape, dtype));
const contentsOf = (tensors) => Promise.all(tensors.map(async (x) => [x.dtype, x.shape, [...(await x.read())]]));

describe.each([cpu, webgpu])('on $backend', (ctx) => {
  test.each([
    [3, 100],
    [4, undefined],
    [1, 64],
  ])('%i ranks, with buckets of %s bytes, sum in f32 in rank order, and round once', async (ranks, bucketBytes) => {
    const expected = LEAVES.map(([dtype, shape], leaf) => {
      const terms = Array.from({ length: ranks }, (_, rank) => valuesOf(leaf, rank));
      const sums = terms.reduce((sums, term) => sums.map((sum, at) => Math.fround(sum + term[at])));
      return [dtype, shape, dtype === 'i32' ? sums : sums.map((sum) => roundTo(dtype, sum))];
    });
    await run(ctx, ranks, async (communicator) => {
      const tree = treeOn(ctx, communicator.rank);
      const pending = allReduce(tree, { communicator, bucketBytes });
      for (const tensor of tree) tensor.dispose();
      expect(await contentsOf(await pending)).toEqual(expected);
    });
  });

  test("a broadcast gives the root's bits, and keeps the tree's form", async () => {
    const bits = (rank) => [Uint32Array.of(0x7fa00001 + rank, 1, 0x80000000), Uint16Array.of(0x7c01, rank, 0xfe03)];
    await run(ctx, 3, async (communicator) => {
      const { rank } = communicator;
      const [a, b] = bits(rank).map((data, at) => ctx.tensorFromBits(data, [3], at ? 'f16' : 'f32'));
      const tree = { a, step: rank, more: new Map([['b', [b, ctx.tensor([rank === 2], [1], 'bool')]]]) };
      const result = await broadcast(tree, { communicator, root: 2, bucketBytes: 16 });
      const [half, flag] = result.more.get('b');
      expect([await result.a.readBits(), await half.readBits()]).toEqual(bits(2));
      expect([result.step, ...(await flag.read())]).toEqual([rank, 1]);
    });
  });
});

test("a rank receives twice the tree's bytes at most, a bucket at a time", async () => {
  await run(cpu, 8, async (link) => {
    const communicator = metered(link);
    await allReduce([cpu.zeros([3 << 15]), cpu.zeros([1 << 15])], { communicator, bucketBytes: 1 << 18 });
    // The trades alternate between terms and data.
    expect(communicator.received.filter((_, at) => at % 2)).toEqual(new Array(4).fill(7 << 15));
  });
});

test('a tree with no elements is still a call that all ranks make', async () => {
  await run(cpu, 2, async (communicator) => {
    expect(await allReduce({ loss: 3 }, { communicator })).toEqual({ loss: 3 });
    expect((await broadcast(cpu.zeros([2, 0]), { communicator })).shape).toEqual([2, 0]);
    const uneven = allReduce(communicator.rank ? [] : [cpu.zeros([1])], { communicator });
    await expect(uneven).rejects.toEqual(
      wgopsError('COMMUNICATION', /the number of tensors: 1 on rank 0; 0 on rank 1/),
    );
  });
});

describe('when rank 1 differs', () => {
  const x = (dtype) => cpu.zeros([2], dtype);
  const errorsOf = (odd) =>
    run(cpu, 3, async (communicator) => {
      const usual = () => allReduce({ a: x(), b: x() }, { communicator, bucketBytes: 1 });
      const error = await (communicator.rank === 1 ? odd({ communicator, bucketBytes: 1 }) : usual()).catch((e) => e);
      await usual();
      return error;
    });

  test.each([
    [
      /tensor 0 of the tree: f32\[2\] at tree.a on ranks 0, 2; f32\[2\] at tree.b on rank 1/,
      () => ({ b: x(), a: x() }),
    ],
    [/tensor 1 of the tree: .*; f16\[2\] at tree.b on rank 1/, () => ({ a: x(), b: x('f16') })],
  ])('in its tree, all ranks name the tensor: %s', async (message, tree) => {
    const errors = await errorsOf((options) => allReduce(tree(), options));
    expect(errors).toEqual([0, 1, 2].map(() => wgopsError('COMMUNICATION', message)));
  });

  test.each([
    ['INVALID_DTYPE', /the dtype of tree.b must be/, (options) => allReduce({ a: x(), b: x('bool') }, options)],
    ['INVALID_ARGUMENT', /root must be an integer from 0 to 2/, (options) => broadcast(x(), { ...options, root: 3 })],
    ['INVALID_ARGUMENT', /color must be/, ({ communicator }) => splitCommunicator(communicator, 0.5)],
  ])('by an error (%s, %s), the others are told', async (code, message, odd) => {
    const told = wgopsError('COMMUNICATION', new RegExp(`rank 1 could not take part .*${message.source}`));
    expect(await errorsOf(odd)).toEqual([told, wgopsError(code, message), told]);
  });
});

test('a failure between two buckets rejects on every rank, and leaves them in step', async () => {
  const original = spliceOperator.run.bind(spliceOperator);
  let calls = 0;
  const spy = vi.spyOn(spliceOperator, 'run').mockImplementation((...args) => {
    if (++calls === 5) throw new Error('no room');
    return original(...args);
  });
  onTestFinished(() => spy.mockRestore());
  await run(cpu, 2, async (communicator) => {
    const reduce = () => allReduce(cpu.tensor(new Array(40).fill(1), [40]), { communicator, bucketBytes: 32 });
    await expect(reduce()).rejects.toThrow(/no room/);
    expect(await (await reduce()).read()).toEqual(new Float32Array(40).fill(2));
  });
});

test('a write to a pending input, and a gradient, are errors', async () => {
  await run(cpu, 2, async (communicator) => {
    const x = cpu.zeros([2]);
    const pending = allReduce(x, { communicator });
    add(x, x, { out: x });
    await expect(pending).rejects.toEqual(wgopsError('OVERWRITTEN'));
    const { pullback } = await vjpAsync((x) => allReduce(x, { communicator }), [x]);
    await expect(pullback(x)).rejects.toEqual(wgopsError('NO_GRADIENT', /^allReduce/));
  });
});

describe.each([
  ['runInProcess', (communicator) => communicator],
  ['an object with only allToAll', ({ rank, size, allToAll }) => ({ rank, size, allToAll })],
])('groups of %s', (_, adapt) => {
  const sumOver = async (communicator, value) => {
    const [sum] = await (await allReduce(cpu.tensor([value], [1]), { communicator })).read();
    return sum;
  };

  test('form a grid, follow their keys, and split again', async () => {
    const results = await run(cpu, 6, async (link) => {
      const [world, { rank }] = [adapt(link), link];
      const row = await splitCommunicator(world, Math.floor(rank / 3));
      const column = await splitCommunicator(world, rank % 3, -rank);
      const ends = await splitCommunicator(row, row.rank % 2);
      const heard = await column.allToAll([0, 1].map((to) => Uint8Array.of(rank, to)));
      const sums = await Promise.all([row, column, ends, world].map((group) => sumOver(group, 10 ** rank)));
      return [row.rank, column.rank, ends.size, heard.join(' '), ...sums];
    });
    expect(results).toEqual([
      [0, 1, 2, '3,1 0,1', 111, 1001, 101, 111_111],
      [1, 1, 1, '4,1 1,1', 111, 10_010, 10, 111_111],
      [2, 1, 2, '5,1 2,1', 111, 100_100, 101, 111_111],
      [0, 0, 2, '3,0 0,0', 111_000, 1001, 101_000, 111_111],
      [1, 0, 1, '4,0 1,0', 111_000, 10_010, 10_000, 111_111],
      [2, 0, 2, '5,0 2,0', 111_000, 100_100, 101_000, 111_111],
    ]);
  });

  test('may make different numbers of calls before they meet again', async () => {
    const totals = await run(cpu, 4, async (link) => {
      const [world, color] = [adapt(link), link.rank >> 1];
      const group = await splitCommunicator(world, color);
      let value = 1;
      for (let call = 0; call < 1 + 3 * color; call++) value = await sumOver(group, value);
      return sumOver(world, value);
    });
    expect(totals).toEqual(new Array(4).fill(2 * 2 + 2 * 16));
  });

  test('that wait for each other are an error', async () => {
    const job = run(cpu, 2, async (link) => {
      const world = adapt(link);
      await sumOver([await splitCommunicator(world, 0), world][link.rank], 1);
    });
    await expect(job).rejects.toEqual(wgopsError('COMMUNICATION', /waiting for each other in different groups/));
  });

  test('end the job if a member returns early', async () => {
    const job = run(cpu, 4, async (link) => {
      const group = await splitCommunicator(adapt(link), link.rank >> 1);
      if (link.rank !== 3) await sumOver(group, 1);
    });
    await expect(job).rejects.toEqual(wgopsError('COMMUNICATION', /rank 3 has returned/));
  });
});
