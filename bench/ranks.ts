// Whether a plan's loads predict time: one GPU plays each rank in turn. No communication is timed.
import { type Plan, planBalance } from '@wgops/cp-balance';
import { type Mask, masks } from '@wgops/mask';
import { type Accuracy, check, errorCell } from './check.js';
import { documentLengths } from './documents.js';
import { figure, K, median, print, tokenCount } from './report.js';
import { FROM_IDLE, type Pace, type Rig, timeCalls } from './timing.js';
import { describeLayer, layerOf, step, withWorkload } from './workload.js';

const HEADS = 8;
const CHUNKS_PER_RANK = 16;
const SEEDS = 9;
/** How far a measured ratio between plans may be from the predicted one, as a share of it. */
const AGREEMENT = 0.25;
/** A plan has many shares, and they keep the GPU busy between them. */
const NEXT_SHARE: Pace = { warmMs: 0, roundMs: 20, rounds: 1 };
/**
 * The largest of many short timings is most likely a stall of the host. So the shares that seem slowest are timed
 * again, at length, until the slowest is one of those.
 */
const CONTENDER: Pace = { warmMs: 50, roundMs: 40, rounds: 5 };

interface Measured extends Accuracy {
  readonly plan: Plan;
  readonly load: number;
  readonly slowestMs: number;
  readonly meanMs: number;
}

/** The default plan, then contiguous and head-tail, on the seed where the first gains the median over the second. */
function typicalPlans(tokens: number, ranks: number): Plan[] {
  const options = { ranks, chunkSize: tokens / (ranks * CHUNKS_PER_RANK) };
  const seeds = Array.from({ length: SEEDS }, (_, seed) => {
    const mask = masks.causalDocument(documentLengths(tokens, seed));
    return ([undefined, 'contiguous', 'headTail'] as const).map((solver) => planBalance(mask, { ...options, solver }));
  });
  const gains = seeds.map(([balanced, contiguous]) => contiguous.imbalance / balanced.imbalance);
  return seeds[gains.indexOf(median(gains))];
}

async function measure(rig: Rig, plan: Plan): Promise<Measured> {
  const shares: Mask[] = plan.loads.map((_, rank) => plan.compactMask(rank).mask);
  const specs = shares.map((mask) => ({ ...layerOf(rig, HEADS), mask }));
  const timeShare = (rank: number, pace: Pace): Promise<number> =>
    withWorkload(rig, specs[rank], (workload) => {
      // Plans the mask, and compiles what is new.
      rig.context.scope(() => void step(workload));
      return timeCalls(rig, () => step(workload), pace);
    });
  const times: number[] = [];
  for (const rank of specs.keys()) times.push(await timeShare(rank, rank === 0 ? FROM_IDLE : NEXT_SHARE));
  const slowest = (): number => times.indexOf(Math.max(...times));
  for (const settled = new Set<number>(); !settled.has(slowest()); ) {
    const rank = slowest();
    times[rank] = await timeShare(rank, CONTENDER);
    settled.add(rank);
  }
  const slowestMs = Math.max(...times);
  // All shares run the same kernels, so only the slowest is checked. Its inputs, drawn again, give the same bits.
  const accuracy = await withWorkload(rig, specs[slowest()], (workload) => {
    const results = workload.hold(() => step(workload));
    return check(`${plan.solver} on ${plan.ranks} ranks`, workload, results);
  });
  const meanMs = times.reduce((sum, ms) => sum + ms) / times.length;
  return { plan, load: Math.max(...plan.loads), slowestMs, meanMs, ...accuracy };
}

async function benchSize(rig: Rig, tokens: number, ranks: number): Promise<void> {
  const measured: Measured[] = [];
  for (const plan of typicalPlans(tokens, ranks)) measured.push(await measure(rig, plan));
  const [balanced, ...baselines] = measured;
  const predicted = ({ load }: Measured): number => load / balanced.load;
  const observed = ({ slowestMs }: Measured): number => slowestMs / balanced.slowestMs;
  const rows = [...baselines, balanced].map((one) => ({
    plan: one.plan.solver,
    'most tiles': `${one.load}`,
    'slowest, ms': figure(one.slowestMs),
    'over the mean: predicted': one.plan.imbalance.toFixed(2),
    'over the mean: measured': (one.slowestMs / one.meanMs).toFixed(2),
    [`over ${balanced.plan.solver}: predicted`]: predicted(one).toFixed(2),
    [`over ${balanced.plan.solver}: measured`]: observed(one).toFixed(2),
    error: errorCell(one),
  }));
  const targets = baselines.map((one) => [
    `the slowest rank is faster than with ${one.plan.solver}, by a ratio within ${100 * AGREEMENT}% of the predicted`,
    one.passed && balanced.passed && observed(one) > 1 && Math.abs(observed(one) / predicted(one) - 1) <= AGREEMENT,
  ]);
  const title = `${tokenCount(tokens)} tokens on ${ranks} ranks, forward plus backward: ${describeLayer(layerOf(rig, HEADS))}`;
  print(title, rows, rig.quick ? {} : Object.fromEntries(targets));
}

/** Measures the slowest rank under three plans, beside what their loads predict. */
export async function benchRanks(rig: Rig): Promise<void> {
  // biome-ignore format: a table
  const sizes = rig.quick ? [[4 * K, 2]] : [[128 * K, 8], [512 * K, 32]];
  for (const [tokens, ranks] of sizes) await benchSize(rig, tokens, ranks);
}
