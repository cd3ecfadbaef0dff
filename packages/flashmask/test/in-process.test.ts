import { setTimeout } from 'node:timers/promises';
import { wgopsError } from '@wgops/testing/vitest';
import { expect, test } from 'vitest';
import { runInProcess } from '../src/parallel/index.js';

const silence = (size) => Array.from({ length: size }, () => new Uint8Array(0));

test('each rank gets a copy of what each other rank addressed to it', async () => {
  const results = await runInProcess(3, async ({ rank, size, allToAll }) => {
    await setTimeout(3 - rank);
    const messages = Array.from({ length: size }, (_, to) => Buffer.alloc(to, rank + 1));
    const received = await allToAll(messages);
    for (const message of messages) message.fill(9);
    return received;
  });
  expect(results.map((received) => received.map((message) => message.join('')))).toEqual([
    ['', '', ''],
    ['1', '2', '3'],
    ['11', '22', '33'],
  ]);
});

test('calls that are made without waiting meet in order', async () => {
  const results = await runInProcess(2, async ({ rank, allToAll }) => {
    const say = (byte) => allToAll([Uint8Array.of(byte + rank), Uint8Array.of(byte + rank)]);
    const rounds = rank === 0 ? await Promise.all([say(10), say(20)]) : [await say(10), await say(20)];
    return rounds.join(' ');
  });
  expect(results).toEqual(['10,11 20,21', '10,11 20,21']);
});

test.each([
  ['before the others wait', false],
  ['while the others wait', true],
])('a rank that throws %s fails their calls, and its error is the one thrown', async (_, isLate) => {
  const boom = new Error('boom');
  const seen = [];
  const job = runInProcess(3, async ({ rank, size, allToAll }) => {
    if ((rank === 1) === isLate) await setTimeout(5);
    if (rank === 1) throw boom;
    await allToAll(silence(size)).catch((error) => {
      seen.push(error);
      throw error;
    });
  });
  await expect(job).rejects.toBe(boom);
  expect(seen).toEqual([0, 2].map(() => wgopsError('COMMUNICATION', /rank 1 failed: boom/)));
});

test('a rank that returns early ends the job', async () => {
  const job = runInProcess(3, ({ rank, size, allToAll }) => rank !== 2 && allToAll(silence(size)));
  await expect(job).rejects.toEqual(wgopsError('COMMUNICATION', /rank 2 has returned/));
});

test('bad arguments are named', async () => {
  await expect(runInProcess(0, () => {})).rejects.toEqual(wgopsError('INVALID_ARGUMENT', /ranks must be/));
  await expect(runInProcess(2, {})).rejects.toEqual(wgopsError('INVALID_ARGUMENT', /program must be a function/));
  for (const messages of [silence(1), [[1], [2]], new Array(2), undefined]) {
    const job = runInProcess(2, ({ allToAll }) => allToAll(messages));
    await expect(job).rejects.toEqual(wgopsError('INVALID_ARGUMENT', /a Uint8Array for each of 2 ranks/));
  }
});
