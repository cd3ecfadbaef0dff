import { ascending, type Buckets, type Chunking, ownersOf, partitionPoint, sum, tokensIn } from './chunks.js';
import { needsOfBucket, type Runs } from './needs.js';
import type { Workload } from './workload.js';

/** What ranks fetch from each other in one forward pass: in keys, or in bytes if `bytesPerKey` was given. */
export interface Traffic {
  /** For each rank, what it receives. */
  readonly received: readonly number[];
  /** For each rank, the part of `received` that comes from other machines. */
  readonly receivedCrossMachine: readonly number[];
  /** For each rank, what it sends. A key counts once for each rank that needs it. */
  readonly sent: readonly number[];
  /** For each rank, the part of `sent` that goes to other machines. */
  readonly sentCrossMachine: readonly number[];
  /** What all ranks receive together. */
  readonly total: number;
  /** The part of `total` that stays within a machine. */
  readonly withinMachine: number;
  /** The part of `total` that comes from another machine. */
  readonly crossMachine: number;
  /** What `total` would be if every rank received every key. */
  readonly allGather: number;
}

/** Options of a plan's `traffic`. */
export interface TrafficOptions {
  /** The bytes of one token's K and V, over all heads and batch items. The default, 1, counts keys. */
  readonly bytesPerKey?: number;
}

/** For each rank, the keys that it receives from outside its group of `size` consecutive ranks, and sends there. */
function betweenGroups(
  chunking: Chunking,
  buckets: Buckets,
  needed: readonly Runs[],
  size: number,
): Record<'received' | 'sent', number[]> {
  const owners = ownersOf(buckets);
  const readers = readerCounts(owners.length, needed.flat());
  const received: number[] = [];
  const sent = buckets.map(() => 0);
  for (let first = 0; first < buckets.length; first += size) {
    const held = buckets
      .slice(first, first + size)
      .flat()
      .sort(ascending);
    const group = needed.slice(first, first + size);
    // The same runs, as places in `held`.
    const inside = group.map((runs) => runs.map((edge) => partitionPoint(held, (chunk) => chunk < edge)));
    for (const [member, runs] of group.entries()) {
      let tokens = 0;
      for (let at = 0; at < runs.length; at += 2) {
        tokens += tokensIn(chunking, runs[at], runs[at + 1]);
        const [start, end] = inside[member].slice(at, at + 2);
        // Only the last of them can be short.
        if (start < end) tokens -= (end - start - 1) * chunking.chunkSize + tokensIn(chunking, held[end - 1]);
      }
      received.push(tokens);
    }
    const readersInside = readerCounts(held.length, inside.flat());
    for (const [at, chunk] of held.entries()) {
      sent[owners[chunk]] += (readers[chunk] - readersInside[at]) * tokensIn(chunking, chunk);
    }
  }
  return { received, sent };
}

/** How many of the runs in `edges`, which may overlap, hold each of `count` items. */
function readerCounts(count: number, edges: readonly number[]): Int32Array {
  const counts = new Int32Array(count + 1);
  for (const [at, edge] of edges.entries()) counts[edge] += at % 2 === 0 ? 1 : -1;
  for (let item = 1; item < count; item++) counts[item] += counts[item - 1];
  return counts;
}

/** Counts the traffic of `buckets`. */
export function trafficOf(
  { tiling, needs }: Workload,
  buckets: Buckets,
  ranksPerMachine: number,
  bytesPerKey: number,
): Traffic {
  const needed = buckets.map((bucket) => needsOfBucket(needs, bucket));
  const [all, crossing] = [1, ranksPerMachine].map((size) => betweenGroups(tiling, buckets, needed, size));
  const inBytes = (keys: readonly number[]): number[] => keys.map((count) => count * bytesPerKey);
  const [total, crossMachine] = inBytes([sum(all.received), sum(crossing.received)]);
  return {
    received: inBytes(all.received),
    receivedCrossMachine: inBytes(crossing.received),
    sent: inBytes(all.sent),
    sentCrossMachine: inBytes(crossing.sent),
    total,
    withinMachine: total - crossMachine,
    crossMachine,
    allGather: (buckets.length - 1) * tiling.length * bytesPerKey,
  };
}
