import { type Buckets, range } from '../chunks.js';
import { needsOfBucket, type Runs } from '../needs.js';
import type { TimeModel } from './anneal.js';
import { heaviestFirst, shares } from './baselines.js';
import { loadOf } from './loads.js';

/** What a search for less traffic works on. */
export interface Problem {
  readonly scores: readonly number[];
  readonly needs: readonly Runs[];
  readonly ranks: number;
  readonly model: TimeModel;
}

/** A problem whose chunks are groups of another's. */
export interface GroupedProblem extends Problem {
  /** The other's chunks, for an assignment of the groups. */
  expand(buckets: Buckets): Buckets;
}

/** Evens out the counts by moving the lightest chunks, which need the fewest keys. */
function evenCounts(scores: readonly number[], buckets: number[][]): Buckets {
  const counts = shares(scores.length, buckets.length);
  const spare = buckets.flatMap((bucket, rank) => heaviestFirst(scores, bucket).splice(counts[rank]));
  return buckets.map((bucket, rank) => [...bucket, ...spare.splice(0, counts[rank] - bucket.length)]);
}

/** Joins neighbouring chunks, so that each rank gets `perRank` groups. There must be that many chunks. */
export function inGroups({ scores, needs, ranks, model }: Problem, perRank: number): GroupedProblem {
  const count = perRank * ranks;
  const groupOf = (chunk: number): number => Math.floor((chunk * count) / scores.length);
  const groups = range(count).map((): number[] => []);
  for (const chunk of scores.keys()) groups[groupOf(chunk)].push(chunk);
  const chunksOf = (bucket: readonly number[]): number[] => bucket.flatMap((group) => groups[group]);
  return {
    scores: groups.map((group) => loadOf(scores, group)),
    needs: groups.map((group) =>
      needsOfBucket(needs, group).map((edge, at) => (at % 2 === 0 ? groupOf(edge) : groupOf(edge - 1) + 1)),
    ),
    ranks,
    model: { ...model, weight: (model.weight * scores.length) / count },
    expand: (buckets) => evenCounts(scores, buckets.map(chunksOf)),
  };
}
