// Whether a plan's loads predict time: one GPU plays each rank in turn. No communication is timed.
import type { Plan } from '@wgops/cp-balance';
import { errorOf, toleranceOf } from '../attention/check.js';
import { type Layer, layerOf, openWorkload, type Workload } from '../attention/workload.js';
import type { Case, DeviceSide } from '../harness/case.js';
import { type Bench, onDevice } from '../harness/devices.js';
import { lazy } from '../harness/lazy.js';
import { K, median, sum, tokenCount } from '../harness/numbers.js';
import type { Figures } from '../harness/results.js';
import { type Pace, type Pacer, SHORT_CALLS, timeCalls } from '../harness/timing.js';
import { largestLoad, masksOf, planOn } from './planner.js';

const SEEDS = 9;
const SOLVERS = ['contiguous', 'headTail', 'refined'] as const;
/** A plan has many shares, and they keep the GPU busy between them. */
const NEXT_SHARE: Pace = { warmMs: 0, roundMs: 20, rounds: 1 };

/** A plan by each solver, on the seed where balancing gains the median. */
function typicalPlans(tokens: number, ranks: number): Plan[] {
  const seeds = masksOf(tokens, SEEDS).map((mask) => SOLVERS.map((solver) => planOn(mask, ranks, { solver })));
  const gains = seeds.map(([contiguous, , refined]) => contiguous.imbalance / refined.imbalance);
  return seeds[gains.indexOf(median(gains))];
}

function sideOf(layer: Layer, plan: () => Plan): DeviceSide {
  const shares = lazy(() => plan().loads.map((_, rank) => plan().compactMask(rank).mask));
  const open = (bench: Bench, rank: number): Promise<Workload> =>
    openWorkload(bench, { ...layer, mask: shares()[rank] });
  const timeShare = (pacer: Pacer, rank: number, usual: Pace): Promise<number> =>
    onDevice('best', async (bench) => {
      const workload = await open(bench, rank);
      return pacer.paced(usual, (pace) => timeCalls(bench.context, () => workload.step(), pace));
    });
  return {
    isOnDevice: true,
    // All shares run the same kernels, so only the largest is checked.
    check: () =>
      onDevice('best', async (bench) => {
        const workload = await open(bench, plan().loads.indexOf(largestLoad(plan())));
        const results = bench.scope.run(() => workload.step());
        return { error: await errorOf(workload, results), tolerance: toleranceOf(layer) };
      }),
    async time(pacer): Promise<Figures> {
      const times: number[] = [];
      for (const rank of shares().keys()) times.push(await timeShare(pacer, rank, NEXT_SHARE));
      // The largest of many short timings is most likely a stall of the host. So the shares that seem slowest are timed
      // again, at length, until the slowest is one of those.
      const slowest = (): number => times.indexOf(Math.max(...times));
      for (const settled = new Set<number>(); !settled.has(slowest()); ) {
        const rank = slowest();
        times[rank] = await timeShare(pacer, rank, SHORT_CALLS);
        settled.add(rank);
      }
      return { slowest: Math.max(...times), mean: sum(times) / times.length };
    },
  };
}

/** Forward plus backward on the slowest rank, under three plans. */
export function rankCases(quick: boolean): Case[] {
  const layer = layerOf(quick, 8);
  // biome-ignore format: a table
  return [[128 * K, 8], [512 * K, 32]].flatMap((size) => {
    const [tokens, ranks] = quick ? [4 * K, 2] : size;
    const plans = lazy(() => typicalPlans(tokens, ranks));
    return SOLVERS.map((solver, at) => ({
      name: `ranks/${tokenCount(size[0])}/${solver}`,
      facts: () => ({ tokens, ranks, tiles: largestLoad(plans()[at]) }),
      sides: { wgops: sideOf(layer, () => plans()[at]) },
    }));
  });
}
