import { ascending, type Buckets, type Chunking, partitionPoint, range, sum, tokensIn } from './chunks.js';
import { needsOfBucket, type Runs } from './needs.js';
import type { Workload } from './workload.js';

/** The keys that ranks fetch from each other in one forward pass. Multiply by the bytes of a token's K and V. */
export interface Traffic {
  /** For each rank, the keys that it receives. */
  readonly received: readonly number[];
  /** The keys received by all ranks together. */
  readonly total: number;
  /** The part of `total` that comes from another machine. */
  readonly crossMachine: number;
  /** What `total` would be if every rank received every key. */
  readonly allGather: number;
}

/** The tokens of `runs` that are not in the ascending chunks `held`, which may be a whole machine's. */
function tokensMissing(chunking: Chunking, runs: Runs, held: readonly number[]): number {
  const countBefore = (limit: number): number => partitionPoint(held, (chunk) => chunk < limit);
  let tokens = 0;
  for (let at = 0; at < runs.length; at += 2) {
    tokens += tokensIn(chunking, runs[at], runs[at + 1]);
    const [first, end] = [countBefore(runs[at]), countBefore(runs[at + 1])];
    // Only the last of them can be short.
    if (first < end) tokens -= (end - first - 1) * chunking.chunkSize + tokensIn(chunking, held[end - 1]);
  }
  return tokens;
}

/** Counts the traffic of `buckets`, which must ascend. */
export function trafficOf({ tiling, needs }: Workload, buckets: Buckets, ranksPerMachine: number): Traffic {
  const needed = buckets.map((bucket) => needsOfBucket(needs, bucket));
  const onMachine = range(buckets.length / ranksPerMachine).map((machine) =>
    buckets
      .slice(machine * ranksPerMachine, (machine + 1) * ranksPerMachine)
      .flat()
      .sort(ascending),
  );
  const received = needed.map((runs, rank) => tokensMissing(tiling, runs, buckets[rank]));
  const crossing = needed.map((runs, rank) =>
    tokensMissing(tiling, runs, onMachine[Math.floor(rank / ranksPerMachine)]),
  );
  return {
    received,
    total: sum(received),
    crossMachine: sum(crossing),
    allGather: (buckets.length - 1) * tiling.length,
  };
}
