import { type Buckets, max, range, sum } from '../chunks.js';
import { needsOfBucket, type Runs } from '../needs.js';
import { anneal, type TimeModel } from './anneal.js';
import { contiguous, headTail, heaviestFirst } from './baselines.js';
import { Footprint, reachOf } from './footprint.js';
import { largestLoad, loadOf } from './loads.js';
import { refine, refined } from './refined.js';

/** Either the imbalance that may be spent on less traffic, or the price of a remote chunk in units of load. */
export type TrafficGoal = { readonly tolerance: number } | { readonly communicationWeight: number };

/** With more chunks a rank than this, neighbours are annealed in groups: single swaps would be slow and too small. */
const MAX_CHUNKS_PER_RANK = 32;

/** With a communication weight, the share by which a rank's time may pass the mean, so that swaps have room. */
const TIME_SLACK = 0.002;

/** Evens out the counts by moving the lightest chunks, which need the fewest keys. */
function evenCounts(scores: readonly number[], buckets: number[][]): Buckets {
  const share = Math.floor(scores.length / buckets.length);
  const counts = buckets.map((_, rank) => share + (rank < scores.length % buckets.length ? 1 : 0));
  const spare = buckets.flatMap((bucket, rank) => heaviestFirst(scores, bucket).splice(counts[rank]));
  return buckets.map((bucket, rank) => [...bucket, ...spare.splice(0, counts[rank] - bucket.length)]);
}

function annealInGroups(scores: readonly number[], needs: readonly Runs[], start: Buckets, model: TimeModel): Buckets {
  const count = MAX_CHUNKS_PER_RANK * start.length;
  if (scores.length <= count) return anneal(scores, needs, start, model);

  const groupOf = (chunk: number): number => Math.floor((chunk * count) / scores.length);
  const groups = range(count).map((): number[] => []);
  for (const chunk of scores.keys()) groups[groupOf(chunk)].push(chunk);
  const groupScores = groups.map((group) => loadOf(scores, group));
  const groupNeeds = groups.map((group) =>
    needsOfBucket(needs, group).map((edge, at) => (at % 2 === 0 ? groupOf(edge) : groupOf(edge - 1) + 1)),
  );
  const groupModel = { ...model, weight: (model.weight * scores.length) / count };
  const annealed = anneal(groupScores, groupNeeds, refined(groupScores, start.length), groupModel);
  const buckets = annealed.map((bucket) => bucket.flatMap((group) => groups[group]));
  return evenCounts(scores, buckets);
}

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
): Buckets {
  const balanced = refined(scores, ranks);
  if (ranks === 1 || max(scores) === 0) return balanced;
  const reach = reachOf(needs);
  const remoteOf = (bucket: readonly number[]): number => new Footprint(reach, bucket).remote;
  // Annealing only comes near the plain layouts, which are hard to beat on a window or a single triangle.
  const plain = [balanced, contiguous(scores, ranks), headTail(scores, ranks)];

  if ('tolerance' in goal) {
    const limit = Math.max(Math.floor(((1 + goal.tolerance) * sum(scores)) / ranks), largestLoad(scores, balanced));
    const annealed = annealInGroups(scores, needs, balanced, { weight: 0, limit: () => limit });
    const allowed = [...plain, enforceLimit(scores, annealed, limit)].filter(
      (each) => largestLoad(scores, each) <= limit,
    );
    return cheapest(allowed, (buckets) => sum(buckets.map(remoteOf)));
  }
  const weight = goal.communicationWeight;
  const annealed = annealInGroups(scores, needs, balanced, { weight, limit: (mean) => (1 + TIME_SLACK) * mean });
  const timeOf = (bucket: readonly number[]): number => loadOf(scores, bucket) + weight * remoteOf(bucket);
  return cheapest([...plain, annealed], (buckets) => max(buckets.map(timeOf)));
}
