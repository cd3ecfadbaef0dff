// The measurements of `cases.ts`, which `worker.ts` serves.
import { type Plan, type PlanOptions, planBalance } from '@wgops/cp-balance';
import { type Mask, masks } from '@wgops/mask';
import { bruteForceLoad } from '../../packages/cp-balance/test/brute-force.js';
import { documentLengths } from '../../packages/cp-balance/test/documents.js';
import { K, median, range } from '../harness/numbers.js';
import type { Figures } from '../harness/results.js';
import { RANKS_PER_HOST } from './prediction.js';

const CHUNKS_PER_RANK = 16;
const TIMING_ROUNDS = 7;

type Size = Readonly<Record<'tokens' | 'ranks' | 'seeds', number>>;

export const largestLoad = (plan: Plan): number => Math.max(...plan.loads);

export function masksOf(tokens: number, seeds: number): Mask[] {
  return range(seeds).map((seed) => masks.causalDocument(documentLengths(tokens, seed)));
}

export function planOn(
  mask: Mask,
  ranks: number,
  options: Partial<PlanOptions> = {},
  chunks: number = CHUNKS_PER_RANK,
): Plan {
  return planBalance(mask, { ranks, chunkSize: mask.keyLength / (ranks * chunks), ...options });
}

/** CPU time, since a busy machine stretches the wall's. */
function timed<T>(work: () => T): [result: T, ms: number] {
  const before = process.cpuUsage();
  const result = work();
  const { user, system } = process.cpuUsage(before);
  return [result, (user + system) / 1000];
}

/** Each solver's imbalance, and the default's gap to the lower bound, at two sizes of chunk. */
export function quality({ tokens, ranks, seeds }: Size): Figures {
  const cases = masksOf(tokens, seeds);
  const imbalances = (['contiguous', 'headTail', 'snake', 'greedy', 'refined'] as const).map((solver) => [
    solver,
    median(cases.map((mask) => planOn(mask, ranks, { solver }).imbalance)),
  ]);
  const byChunks = [CHUNKS_PER_RANK, 4 * CHUNKS_PER_RANK].map((chunks) =>
    cases.map((mask) => {
      const plan = planOn(mask, ranks, {}, chunks);
      const tiles = largestLoad(plan) - plan.lowerBound;
      return {
        gap: tiles / plan.lowerBound,
        ofAllowance: tiles / Math.max(1, 0.001 * plan.lowerBound),
        overGreedy: largestLoad(plan) / largestLoad(planOn(mask, ranks, { solver: 'greedy' }, chunks)),
      };
    }),
  );
  const plans = byChunks.flat();
  return {
    ...Object.fromEntries(imbalances),
    plans: plans.length,
    nearBound: plans.filter(({ ofAllowance }) => ofAllowance <= 1).length,
    worseThanGreedy: plans.filter(({ overGreedy }) => overGreedy > 1).length,
    worstGap: Math.max(...plans.map(({ gap }) => gap)),
    medianOfAllowance: Math.max(...byChunks.map((some) => median(some.map(({ ofAllowance }) => ofAllowance)))),
  };
}

/** How often two solvers find the optimum of a small problem, and their worst excess over it. */
export function optimum({ ranks, chunks, seeds }: Readonly<Record<'ranks' | 'chunks' | 'seeds', number>>): Figures {
  const cases = masksOf(ranks * chunks * 2 * K, seeds);
  const optima = cases.map((mask) => bruteForceLoad(planOn(mask, ranks, {}, chunks).scores, ranks));
  const entries = (['greedy', 'refined'] as const).flatMap((solver) => {
    const excess = cases.map((mask, at) => largestLoad(planOn(mask, ranks, { solver }, chunks)) / optima[at] - 1);
    return [
      [`${solver}Optimal`, excess.filter((share) => share === 0).length],
      [`${solver}Worst`, Math.max(...excess)],
    ];
  });
  return Object.fromEntries(entries);
}

/** The time to plan: `longer` has ten times the tokens, and `wider` ten times the ranks as well. */
export function time({ tokens, ranks, seeds }: Size): Figures {
  const [short, long] = [masksOf(tokens, seeds), masksOf(10 * tokens, seeds)];
  // The plans take turns and ratios are taken within a round, so that a slow spell of the machine cancels out.
  const samples = range(seeds).map((seed) =>
    range(TIMING_ROUNDS).map(() => {
      const [, greedy] = timed(() => planOn(short[seed], ranks, { solver: 'greedy' }));
      const [, refined] = timed(() => planOn(short[seed], ranks));
      const [, longer] = timed(() => planOn(long[seed], ranks));
      const [, wider] = timed(() => planOn(long[seed], 10 * ranks));
      const ratios = { refinedRatio: refined / greedy, longerRatio: longer / refined, widerRatio: wider / refined };
      return { greedy, refined, longer, wider, ...ratios } as Figures;
    }),
  );
  const typical = (name: string): number => median(samples.map((rounds) => median(rounds.map((round) => round[name]))));
  return Object.fromEntries(Object.keys(samples[0][0]).map((name) => [name, typical(name)]));
}

/** The keys that are moved, as a share of an all-gather, with a tolerance of 2%; and the same on machines of 8 ranks. */
export function traffic({ tokens, ranks, seeds }: Size): Figures {
  const plans = masksOf(tokens, seeds).map((mask) => {
    const greedy = planOn(mask, ranks, { solver: 'greedy' }).traffic().total;
    const [plan, ms] = timed(() => planOn(mask, ranks, { tolerance: 0.02 }));
    const { total, allGather } = plan.traffic();
    const ranksPerMachine = Math.min(RANKS_PER_HOST, ranks);
    const [local, machinesMs] = timed(() => planOn(mask, ranks, { tolerance: 0.02, ranksPerMachine }));
    const { withinMachine, crossMachine } = local.traffic();
    return {
      greedy: greedy / allGather,
      aware: total / allGather,
      ratio: total / greedy,
      imbalance: plan.imbalance,
      ms,
      withinMachine: withinMachine / allGather,
      crossMachine: crossMachine / allGather,
      machinesMs,
    };
  });
  const column = (field: keyof (typeof plans)[0]): number[] => plans.map((plan) => plan[field]);
  return {
    greedy: median(column('greedy')),
    trafficAware: median(column('aware')),
    overGreedy: median(column('ratio')),
    worstOverGreedy: Math.max(...column('ratio')),
    worstExcess: Math.max(...column('imbalance')) - 1,
    ms: median(column('ms')),
    withinMachine: median(column('withinMachine')),
    crossMachine: median(column('crossMachine')),
    machinesMs: median(column('machinesMs')),
  };
}
