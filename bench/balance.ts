// The planner, on the host alone. docs/balancing.md explains each table.
import { cpus } from 'node:os';
import { type Plan, type PlanOptions, planBalance } from '@wgops/cp-balance';
import { type Mask, masks } from '@wgops/mask';
import { bruteForceLoad } from './brute-force.js';
import { documentLengths } from './documents.js';
import { K, M, median, percent, print, tokenCount } from './report.js';

const CHUNKS_PER_RANK = 16;
const SEEDS = 9;
const SMALL_SEEDS = 45;
const TIMING_ROUNDS = 7;

type Size = readonly [tokens: number, ranks: number];

// biome-ignore format: a table
const SIZES: readonly Size[] = [[32 * K, 4], [64 * K, 8], [128 * K, 16], [512 * K, 32], [M, 64], [2 * M, 128], [4 * M, 256]];

const largest = (plan: Plan): number => Math.max(...plan.loads);
const nameOf = ([tokens, ranks]: Size): string => `${tokenCount(tokens)} on ${ranks}`;

function masksOf(tokens: number, seeds: number = SEEDS): Mask[] {
  return Array.from({ length: seeds }, (_, seed) => masks.causalDocument(documentLengths(tokens, seed)));
}

function planOn(mask: Mask, ranks: number, options: Partial<PlanOptions> = {}, chunks: number = CHUNKS_PER_RANK): Plan {
  return planBalance(mask, { ranks, chunkSize: mask.keyLength / (ranks * chunks), ...options });
}

function benchQuality(quick: boolean): void {
  let beatsGreedy = true;
  let nearBound = true;
  const rows = (quick ? SIZES.slice(0, 3) : SIZES).map((size) => {
    const [tokens, ranks] = size;
    const cases = masksOf(tokens);
    const row: Record<string, string> = { 'tokens on ranks': nameOf(size) };
    for (const solver of ['contiguous', 'headTail', 'snake', 'greedy', 'refined'] as const) {
      row[solver] = median(cases.map((mask) => planOn(mask, ranks, { solver }).imbalance)).toFixed(4);
    }
    const gaps = [CHUNKS_PER_RANK, 4 * CHUNKS_PER_RANK].flatMap((chunks) => {
      const seeds = cases.map((mask) => {
        const plan = planOn(mask, ranks, {}, chunks);
        const tiles = largest(plan) - plan.lowerBound;
        beatsGreedy &&= largest(plan) <= largest(planOn(mask, ranks, { solver: 'greedy' }, chunks));
        return { share: tiles / plan.lowerBound, ofAllowance: tiles / Math.max(1, 0.001 * plan.lowerBound) };
      });
      nearBound &&= median(seeds.map(({ ofAllowance }) => ofAllowance)) <= 1;
      return seeds;
    });
    return {
      ...row,
      'near the bound': `${gaps.filter(({ ofAllowance }) => ofAllowance <= 1).length} of ${gaps.length}`,
      'worst gap': percent(Math.max(...gaps.map(({ share }) => share)), 3),
    };
  });
  const targets = {
    'refined is never worse than greedy': beatsGreedy,
    'the median is within 0.1% or one tile of the lower bound, at 16 and at 64 chunks a rank': nearBound,
  };
  print('Largest load over the mean', rows, quick ? {} : targets);
}

function benchBruteForce(): void {
  // biome-ignore format: a table
  const rows = [[2, 8], [3, 4], [4, 3], [4, 4], [5, 3]].map(([ranks, chunks]) => {
    const cases = masksOf(ranks * chunks * 2 * K, SMALL_SEEDS);
    const optima = cases.map((mask) => bruteForceLoad(planOn(mask, ranks, {}, chunks).scores, ranks));
    const row: Record<string, string> = { 'ranks × chunks': `${ranks} × ${chunks}` };
    for (const solver of ['greedy', 'refined'] as const) {
      const excess = cases.map((mask, at) => largest(planOn(mask, ranks, { solver }, chunks)) / optima[at] - 1);
      row[`${solver}: optimal`] = `${excess.filter((share) => share === 0).length} of ${SMALL_SEEDS}`;
      row[`${solver}: worst`] = `+${percent(Math.max(...excess), 2)}`;
    }
    return row;
  });
  print('Against brute force', rows);
}

/** CPU time, since a busy machine stretches the wall's. */
function millisecondsOf(work: () => unknown): number {
  const before = process.cpuUsage();
  work();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000;
}

function benchTime(): void {
  const [short, long] = [masksOf(M), masksOf(10 * M)];
  const jobs: Record<string, (seed: number) => Plan> = {
    'greedy, 1M on 64': (seed) => planOn(short[seed], 64, { solver: 'greedy' }),
    'refined, 1M on 64': (seed) => planOn(short[seed], 64),
    'refined, 10M on 64': (seed) => planOn(long[seed], 64),
    'refined, 10M on 640': (seed) => planOn(long[seed], 640),
  };
  // The jobs take turns and ratios are taken within a round, so that a slow spell of the machine cancels out.
  const samples = short.map((_, seed) =>
    Array.from({ length: TIMING_ROUNDS }, () => Object.values(jobs).map((job) => millisecondsOf(() => job(seed)))),
  );
  const typical = (of: (round: number[]) => number): number => median(samples.map((rounds) => median(rounds.map(of))));
  const [overGreedy, ...tenfold] = [1, 2, 3].map((job) => typical((round) => round[job] / round[job === 1 ? 0 : 1]));
  const ratios = ['', `${overGreedy.toFixed(2)} × greedy`, ...tenfold.map((ratio) => `${ratio.toFixed(1)} × 1M`)];
  const rows = Object.keys(jobs).map((plan, job) => ({
    plan,
    ms: typical((round) => round[job]).toFixed(1),
    ratio: ratios[job],
  }));
  print('Planning time, scoring included', rows, {
    'refined takes at most 3 times as long as greedy': overGreedy <= 3,
    'ten times the tokens take at most 12 times as long': Math.max(...tenfold) <= 12,
  });
}

function benchTraffic(): void {
  const results = SIZES.filter(([, ranks]) => ranks >= 16).map((size) => {
    const seeds = masksOf(size[0]).map((mask) => {
      const greedy = planOn(mask, size[1], { solver: 'greedy' }).traffic();
      let plan!: Plan;
      const ms = millisecondsOf(() => {
        plan = planOn(mask, size[1], { tolerance: 0.02 });
      });
      const { total, allGather } = plan.traffic();
      return {
        greedy: greedy.total / allGather,
        ours: total / allGather,
        ratio: total / greedy.total,
        imbalance: plan.imbalance,
        ms,
      };
    });
    const column = (field: keyof (typeof seeds)[0]): number[] => seeds.map((seed) => seed[field]);
    return { size, column };
  });
  const rows = results.map(({ size, column }) => ({
    'tokens on ranks': nameOf(size),
    greedy: percent(median(column('greedy'))),
    trafficAware: percent(median(column('ours'))),
    'over greedy': median(column('ratio')).toFixed(2),
    'worst seed': Math.max(...column('ratio')).toFixed(2),
    ms: median(column('ms')).toFixed(0),
  }));
  print('Keys moved, as a share of an all-gather', rows, {
    'every plan is within 2% of the mean load': results.every(({ column }) => Math.max(...column('imbalance')) <= 1.02),
    'the median is at most a quarter of an all-gather': results.every(({ column }) => median(column('ours')) <= 0.25),
    "the median is at most half of greedy's": results.every(({ column }) => median(column('ratio')) <= 0.5),
  });
}

/** Measures the solvers' balance, time and traffic beside their targets. A quick run has only small cases of the first. */
export async function benchBalance(quick: boolean = false): Promise<void> {
  console.log(`Planner, on ${cpus()[0]?.model.trim()} with Node ${process.versions.node}: medians of ${SEEDS} seeds`);
  benchQuality(quick);
  if (quick) return;
  benchBruteForce();
  benchTime();
  benchTraffic();
}
