import { type Buckets, max, range, sum } from '../chunks.js';
import type { Runs } from '../needs.js';
import { contiguous, headTail, heaviestFirst } from './baselines.js';
import { Footprint, reachOf } from './footprint.js';
import { largestLoad, loadOf } from './loads.js';
import { Locality, SAVING_INSIDE } from './locality.js';
import { groupByMachine, hasLocality } from './machines.js';
import { refine, refined } from './refined.js';
import { search } from './search.js';

/** Either the imbalance that may be spent on less traffic, or the price of a remote chunk in units of load. */
export type TrafficGoal = { readonly tolerance: number } | { readonly communicationWeight: number };

/** With a communication weight, the share by which a rank's time may pass the mean, so that swaps have room. */
const TIME_SLACK = 0.002;

/**
 * Tries to bring every load down to `limit` while disturbing few ranks. Where exchanges fail, the overloaded ranks are
 * solved afresh along with ever more of the lightest, short of all.
 */
function enforceLimit(scores: readonly number[], start: Buckets, limit: number): Buckets {
  const buckets = [...refine(scores, start, limit)];
  const loads = buckets.map((bucket) => loadOf(scores, bucket));
  const overloaded = range(loads.length).filter((rank) => loads[rank] > limit);
  if (overloaded.length === 0) return buckets;
  const others = heaviestFirst(loads).slice(overloaded.length);
  for (let partners = 1; partners < others.length; partners *= 2) {
    const ranks = [...overloaded, ...others.slice(-partners)];
    const chunks = ranks.flatMap((rank) => buckets[rank]);
    const chunkScores = chunks.map((chunk) => scores[chunk]);
    const solved = refined(chunkScores, ranks.length);
    if (largestLoad(chunkScores, solved) > limit) continue;
    for (const [at, rank] of ranks.entries()) buckets[rank] = solved[at].map((index) => chunks[index]);
    break;
  }
  return buckets;
}

function cheapest(candidates: readonly Buckets[], costOf: (buckets: Buckets) => number): Buckets {
  const costs = candidates.map(costOf);
  return candidates[costs.indexOf(Math.min(...costs))];
}

export function trafficAware(
  scores: readonly number[],
  needs: readonly Runs[],
  ranks: number,
  goal: TrafficGoal,
  ranksPerMachine: number,
): Buckets {
  const balanced = refined(scores, ranks);
  if (ranks === 1 || max(scores) === 0) return balanced;
  const reach = reachOf(needs);
  /** Each rank's remote chunks, less the saving on those from its own machine. */
  const trafficOf = (buckets: Buckets): number[] => {
    const footprints = buckets.map((bucket) => new Footprint(reach, bucket));
    const inside = hasLocality(ranks, ranksPerMachine)
      ? new Locality(buckets, footprints, ranksPerMachine).inside
      : undefined;
    return footprints.map(({ remote }, rank) => remote - SAVING_INSIDE * (inside?.[rank] ?? 0));
  };
  const grouped = (buckets: Buckets): Buckets => groupByMachine(needs, buckets, ranksPerMachine);
  // Annealing only comes near the plain layouts, which are hard to beat on a window or a single triangle.
  const plain = [balanced, contiguous(scores, ranks), headTail(scores, ranks)];

  if ('tolerance' in goal) {
    const limit = Math.max(Math.floor(((1 + goal.tolerance) * sum(scores)) / ranks), largestLoad(scores, balanced));
    const found = search({ scores, needs, ranks, model: { weight: 0, limit: () => limit } }, balanced, ranksPerMachine);
    const enforced = found.map((each) => enforceLimit(scores, each, limit));
    const allowed = [...plain, ...enforced].filter((each) => largestLoad(scores, each) <= limit);
    return cheapest(allowed.map(grouped), (buckets) => sum(trafficOf(buckets)));
  }
  const weight = goal.communicationWeight;
  const limit = (mean: number): number => (1 + TIME_SLACK) * mean;
  const found = search({ scores, needs, ranks, model: { weight, limit } }, balanced, ranksPerMachine);
  const timesOf = (buckets: Buckets): number[] =>
    trafficOf(buckets).map((traffic, rank) => loadOf(scores, buckets[rank]) + weight * traffic);
  return cheapest(
    [...plain, ...found].flatMap((each) => [each, grouped(each)]),
    (buckets) => max(timesOf(buckets)),
  );
}
