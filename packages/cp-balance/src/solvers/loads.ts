import { type Buckets, max, sum } from '../chunks.js';

/** Chunks given to ranks, and how even the result is. */
export interface Assignment {
  /** Each rank's chunk ids, ascending. Their counts differ by at most one. */
  readonly buckets: readonly (readonly number[])[];
  /** Each rank's sum of scores. */
  readonly loads: readonly number[];
  /** The largest load over the mean: 1 is perfect. */
  readonly imbalance: number;
  /** No assignment has a largest load below this. */
  readonly lowerBound: number;
}

export function loadOf(scores: readonly number[], bucket: readonly number[]): number {
  return bucket.reduce((load, chunk) => load + scores[chunk], 0);
}

export function largestLoad(scores: readonly number[], buckets: Buckets): number {
  return max(buckets.map((bucket) => loadOf(scores, bucket)));
}

/** Some rank has at least the mean, and some rank has the heaviest chunk with a full share of others. */
export function lowerBoundOf(scores: readonly number[], ranks: number): number {
  const others = Math.max(Math.floor(scores.length / ranks) - 1, 0);
  const lightest = Float64Array.from(scores).sort().subarray(0, others);
  return Math.max(sum(scores) / ranks, max(scores) + sum([...lightest]));
}

/** Freezes `buckets` and reports on them. */
export function assess(scores: readonly number[], buckets: Buckets): Assignment {
  const loads = buckets.map((bucket) => loadOf(scores, bucket));
  const total = sum(loads);
  return {
    buckets: Object.freeze(buckets.map((bucket) => Object.freeze([...bucket]))),
    loads: Object.freeze(loads),
    imbalance: total === 0 ? 1 : (max(loads) * loads.length) / total,
    lowerBound: lowerBoundOf(scores, buckets.length),
  };
}
