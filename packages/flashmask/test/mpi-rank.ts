// One rank of the MPI tests: `node mpi-rank.mjs PROGRAM FOLDER [ARGUMENT]`. It leaves its result in FOLDER/RANK.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { serialize } from 'node:v8';
import { createContext } from '@wgops/core';
import { heldBytes } from '@wgops/testing';
import { runWithMpi } from '../src/mpi/index.js';
import { allReduce, broadcast, type Communicator, splitCommunicator } from '../src/parallel/index.js';
import { SCENARIOS, scenariosForProcesses, solveOnRank } from './scenarios.js';

const [name, folder, argument] = process.argv.slice(2);

/** What a rank does while the others wait for it. */
const FAILURES: Record<string, () => unknown> = {
  throws: () => Promise.reject(new Error('boom')),
  returns: () => {},
  exits: () => process.exit(0),
  stalls: () => new Promise(() => {}),
  'is killed': () => process.kill(process.pid, 'SIGKILL'),
  'leaves a rejection unhandled': () => {
    Promise.reject(new Error('stray'));
    return setTimeout(60_000);
  },
};

const PROGRAMS: Record<string, (communicator: Communicator) => unknown> = {
  async trade({ rank, size, allToAll }): Promise<unknown> {
    const bytes = Uint8Array.from({ length: 10 }, (_, at) => 10 * rank + at);
    const views = Array.from({ length: size }, (_, to) => bytes.subarray(to, 2 * to));
    const rounds = await Promise.all([allToAll(views), allToAll(views.toReversed())]);
    const again = await runWithMpi(() => {}).catch((error) => error.message);
    return { rank, size, rounds: rounds.map((messages) => messages.join('|')), again };
  },

  /** Marks stand on both sides of each boundary between pieces. */
  async large({ rank, allToAll }): Promise<unknown> {
    const places = [0, 2 ** 30 - 1, 2 ** 30, 2 ** 31 - 1, 2 ** 31, 2 ** 31 + 4];
    const message = new Uint8Array(rank === 0 ? 2 ** 31 + 5 : 0);
    for (const [at, place] of places.entries()) message[place] = at + 1;
    const [received] = await allToAll([new Uint8Array(0), message]);
    return { length: received.length, marks: places.map((place) => received[place]) };
  },

  /** The scenarios, on the back end named. Each process has a device of its own. */
  async attend(communicator): Promise<unknown> {
    const context = await createContext({ backend: argument as 'cpu' | 'webgpu' });
    const reports = [];
    for (const scenario of scenariosForProcesses(argument, communicator.size))
      reports.push(await solveOnRank(context, scenario, communicator));
    const leaked = heldBytes(context);
    context.dispose();
    return { reports, leaked };
  },

  /** Groups that make different numbers of calls, and then all ranks together. */
  async groups(world): Promise<unknown> {
    const context = await createContext({ backend: 'cpu' });
    const color = world.rank % 2;
    const communicator = await splitCommunicator(world, color, -world.rank);
    let x = await broadcast(context.tensor([world.rank + 1], [1]), { communicator });
    for (let call = 0; call < 2 * color; call++) x = await allReduce(x, { communicator });
    return [...(await x.read()), ...(await (await allReduce(x, { communicator: world })).read())];
  },

  /** The last rank fails between two buckets of a sum. */
  async interrupt(link): Promise<unknown> {
    const context = await createContext({ backend: 'cpu' });
    let calls = 0;
    const allToAll: Communicator['allToAll'] = async (messages) => {
      if (link.rank === link.size - 1 && ++calls === 6) await FAILURES[argument]();
      return link.allToAll(messages);
    };
    await allReduce(context.zeros([1000]), { communicator: { ...link, allToAll }, bucketBytes: 1000 });
    return 'survived';
  },

  async disagree(communicator): Promise<unknown> {
    const scenario = SCENARIOS[communicator.rank === 2 ? 1 : 0];
    return solveOnRank(await createContext({ backend: 'cpu' }), scenario, communicator);
  },

  fail: ({ rank, size, allToAll }) =>
    rank === 2 ? FAILURES[argument]() : allToAll(new Array(size).fill(new Uint8Array(1))),
};

// V8 now and then puts its code directly above the C heap. This makes it certain that something is there.
if (argument === 'with a full heap') {
  const libc = (await import('koffi')).load('libc.so.6');
  const end = libc.func('uintptr_t sbrk(intptr_t)')(0);
  const PRIVATE_ANONYMOUS_NOREPLACE = 0x100022;
  libc.func('void *mmap(uintptr_t, size_t, int, int, int, long)')(end, 4096, 0, PRIVATE_ANONYMOUS_NOREPLACE, -1, 0);
}

const neverStarts = argument === 'never starts';
if (neverStarts && process.env.PMI_RANK === '2') process.exit(0);
await runWithMpi(
  async (communicator) => {
    const result = await PROGRAMS[name](communicator);
    writeFileSync(join(folder, String(communicator.rank)), serialize(result));
  },
  { startTimeout: neverStarts ? 1 : undefined },
);
