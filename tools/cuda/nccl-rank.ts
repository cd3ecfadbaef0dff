// What each rank does in the checks of `nccl.ts`. It throws if it finds a fault, which ends the job with that message.
import assert from 'node:assert/strict';
import { type Context, createContext, type FloatDType, vjpAsync } from '@wgops/core';
import { openCuda } from '@wgops/cuda';
import { attentionVariant, type Mask, masks } from '@wgops/flashmask';
import { planBalance } from '@wgops/flashmask/cp-balance';
import { runWithMpi } from '@wgops/flashmask/mpi';
import {
  allReduce,
  broadcast,
  type Communicator,
  contextParallelAttention,
  splitCommunicator,
} from '@wgops/flashmask/parallel';
import { heldBytes, normals, roundTo } from '@wgops/testing';
import { familiesAt, maskOf } from '../../bench/attention/families.js';
import {
  attendOnRank,
  elementsPerKey,
  planOf,
  problemsOnRank,
  SCENARIOS,
  type Scenario,
  solveOnOneDevice,
} from '../../packages/flashmask/test/scenarios.js';
import { assertValues } from './check.js';
import { Trace } from './nccl-trace.js';

interface Rank {
  readonly context: Context;
  readonly communicator: Communicator;
  readonly trace: Trace;
}

/** Only the records of faults come to the host, at 12 bytes each. */
const MOST_DOWNLOADED = 512;

/** Checks the results against one device's in `reference`, and the traffic against the plan. */
async function attend(
  { context, communicator, trace }: Rank,
  scenarios: Scenario[],
  reference: Context,
): Promise<string> {
  const { rank, size } = communicator;
  let [moved, downloaded] = [0, 0];
  for (const [at, scenario] of scenarios.entries()) {
    console.log(`rank ${rank} starts ${scenario.name}`);
    trace.clear();
    const results = await attendOnRank(context, scenario, communicator);
    const [plan, [forward, backward]] = [planOf(scenario, size), trace.exchanges];
    const planned = plan.traffic().received[rank] * elementsPerKey(scenario) * (scenario.dtype ? 2 : 4);
    assert.equal(forward.bytes, planned, `${scenario.name}: NCCL brought ${forward.bytes} bytes, not ${planned}`);
    assert.ok(
      backward.downloaded <= MOST_DOWNLOADED,
      `${scenario.name}: ${backward.downloaded} bytes came to the host`,
    );
    [moved, downloaded] = [moved + forward.bytes + backward.bytes, downloaded + backward.downloaded];
    const problems = problemsOnRank(scenario, plan, rank, results, await solveOnOneDevice(reference, scenario));
    assert.ok(problems.length === 0, `${scenario.name}: ${problems.join('; ')}`);
    if (at % 4 > 0) continue;
    const again = await attendOnRank(context, scenario, communicator);
    for (const [name, values] of Object.entries(results)) {
      const isSame = Buffer.from(values.buffer).equals(Buffer.from(again[name as keyof typeof again].buffer));
      assert.ok(isSame, `${scenario.name}: ${name} does not repeat to the bit`);
    }
  }
  assert.equal(heldBytes(context), 0, 'memory leaked');
  return `${scenarios.length} cases; ${moved} bytes came through NCCL, and ${downloaded} went to the host`;
}

/** Both passes on zeros, a few times. Gives the times of each exchange after the first two, which connect and compile. */
async function timeExchanges(
  { context, communicator, trace }: Rank,
  mask: Mask,
  heads: readonly number[],
): Promise<ReturnType<Trace['exchanges'][number]['times']>[]> {
  const plan = planBalance(mask, { ranks: communicator.size, chunkSize: 512, solver: 'contiguous' });
  const rows = plan.positions(communicator.rank).length;
  const [q, k] = heads.map((count) => context.zeros([1, rows, count, 128], 'bf16'));
  for (let round = 0; round < 5; round++) {
    if (round === 1) trace.clear();
    await context.scopeAsync(async () => {
      const { pullback } = await vjpAsync((q, k) => contextParallelAttention(q, k, k, { plan, communicator }), [q, k]);
      await context.sync();
      await pullback(q);
      await context.sync();
    });
  }
  return trace.exchanges.map(({ times }) => times());
}

const PROGRAMS = {
  /** The tests' small scenarios whose names match, against the CPU. */
  async options(rank: Rank, pattern: string): Promise<string> {
    const scenarios = SCENARIOS.filter(({ name }) => new RegExp(pattern).test(name));
    return attend(rank, scenarios, await createContext({ backend: 'cpu' }));
  },

  /** The benchmark's masks on the tensor cores, against the same kernels on one device. */
  families(rank: Rank, argument: string): Promise<string> {
    const dtype = argument as FloatDType;
    const common = { dtype, variant: attentionVariant(rank.context, dtype), headSize: 128, plan: { chunkSize: 128 } };
    const scenarios = Object.entries(familiesAt(1024)).map(([name, family]) => ({
      name,
      mask: maskOf(family, 1),
      ...common,
    }));
    return attend(rank, scenarios, rank.context);
  },

  async trees({ context, communicator: world, trace }: Rank, argument: string): Promise<string> {
    const leaves = [
      ['f32', Number(argument)],
      ['bf16', 33],
      ['f32', 1],
      ['bf16', 4001],
    ] as const;
    const valuesOf = (leaf: number, rank: number): Float32Array =>
      normals(leaves[leaf][1], 10 * rank + leaf, { dtype: leaves[leaf][0] });
    const tree = leaves.map(([dtype, size], leaf) => context.tensor(valuesOf(leaf, world.rank), [size], dtype));
    const bucketBytes = Number(argument);
    const everyone = [...new Array(world.size).keys()];
    const pairs = await splitCommunicator(world, world.rank >> 1);
    for (const [communicator, members] of [
      [world, everyone],
      [pairs, everyone.filter((rank) => rank >> 1 === world.rank >> 1)],
    ] as const) {
      trace.clear();
      const sums = await allReduce(tree, { communicator, bucketBytes });
      const copies = await broadcast(tree, { communicator, bucketBytes, root: 1 });
      assert.equal(trace.exchanges.at(-1)?.downloaded, 0, 'bytes came to the host');
      for (const [leaf, [dtype]] of leaves.entries()) {
        const terms = members.map((rank) => valuesOf(leaf, rank));
        const exact = terms.reduce((total, term) => total.map((sum, at) => sum + term[at]));
        await assertValues(
          sums[leaf],
          exact.map((sum) => roundTo(dtype, sum)),
        );
        await assertValues(copies[leaf], terms[1]);
      }
    }
    return `${trace.exchanges.length} exchanges in a pair`;
  },

  async host({ context, communicator, trace }: Rank): Promise<string> {
    await assertValues(await allReduce(context.tensor([communicator.rank + 1], [1]), { communicator }), [3]);
    assert.equal(trace.exchanges.length, 0, 'NCCL was used');
    return '';
  },

  /** Rank 1 fails once the ranks have agreed on an exchange, so the others' GPUs are left waiting for it. */
  async fail({ context, communicator, trace }: Rank, how: string): Promise<string> {
    trace.beforeExchange = () => {
      if (communicator.rank !== 1 || trace.exchanges.length < 3) return;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300);
      if (how === 'is killed') process.kill(process.pid, 'SIGKILL');
      throw new Error('boom');
    };
    await (await allReduce(context.zeros([1 << 16]), { communicator, bucketBytes: 1 << 17 })).read();
    return 'survived';
  },

  /** A short transfer must end while long kernels run, and short kernels while a long transfer does. */
  async overlap(rank: Rank): Promise<string> {
    const short = await timeExchanges(rank, masks.document([32_256, 1024, 32_256]), [16, 1]);
    const long = await timeExchanges(rank, masks.full(8192), [16, 16]);
    const lines = [0, 1].flatMap((pass) =>
      [short, long].map((all) => {
        const rounds = all.filter((_, at) => at % 2 === pass);
        const hits = rounds.filter(({ kernelsStart, kernelsEnd, transferEnd }) =>
          all === short ? kernelsStart < transferEnd && transferEnd < kernelsEnd : kernelsEnd < transferEnd,
        );
        const spans = rounds.map(
          (t) => `${t.kernelsStart.toFixed(2)}–${t.kernelsEnd.toFixed(2)} / ${t.transferEnd.toFixed(2)}`,
        );
        const what = `${pass ? 'backward' : 'forward'}, ${all === short ? 'short' : 'long'} transfer`;
        return {
          isMet: hits.length > 0,
          text: `\n  ${what}: ${hits.length} of ${rounds.length} overlapped: ${spans.join(', ')}`,
        };
      }),
    );
    const report = `in ms, the kernels' start–end / the transfer's end${lines.map(({ text }) => text).join('')}`;
    assert.ok(
      lines.every(({ isMet }) => isMet),
      `no overlap; ${report}`,
    );
    return report;
  },
};

export type Program = keyof typeof PROGRAMS;

/** Rank 0 prints the remark in angle brackets. `WGOPS_TEST_MPI` has the options of `runWithMpi`. */
export async function runRank(name: string, argument: string): Promise<void> {
  const options = JSON.parse(process.env.WGOPS_TEST_MPI ?? '{}');
  const remark = await runWithMpi(async (communicator) => {
    const cuda = await openCuda();
    console.log(`rank ${communicator.rank} is process ${process.pid}, on GPU ${cuda.gpu.device}`);
    const [context, trace] = [await createContext({ backend: cuda }), new Trace(cuda, name === 'overlap')];
    const remark = await PROGRAMS[name as Program]({ context, communicator, trace }, argument);
    context.dispose();
    return communicator.rank === 0 ? remark : undefined;
  }, options);
  if (remark) console.log(`<<<${remark}>>>`);
}
