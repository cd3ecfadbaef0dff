import { range } from '../chunks.js';

const emptyBuckets = (ranks: number): number[][] => Array.from({ length: ranks }, () => []);

/** How many chunks each rank takes when the first ranks take the remainder. */
export function shares(chunks: number, ranks: number): number[] {
  return range(ranks).map((rank) => Math.floor(chunks / ranks) + (rank < chunks % ranks ? 1 : 0));
}

/** `chunks` by descending score, ties by id. */
export function heaviestFirst(scores: readonly number[], chunks: number[] = range(scores.length)): number[] {
  return chunks.sort((a, b) => scores[b] - scores[a] || a - b);
}

export function contiguous(scores: readonly number[], ranks: number): number[][] {
  let next = 0;
  return shares(scores.length, ranks).map((share) => range(share).map(() => next++));
}

export function headTail(scores: readonly number[], ranks: number): number[][] {
  let head = 0;
  let tail = scores.length;
  return shares(scores.length, ranks).map((share) => range(share).map((turn) => (turn % 2 === 0 ? head++ : --tail)));
}

export function snake(scores: readonly number[], ranks: number): number[][] {
  const buckets = emptyBuckets(ranks);
  heaviestFirst(scores).forEach((chunk, turn) => {
    const step = turn % (2 * ranks);
    buckets[step < ranks ? step : 2 * ranks - 1 - step].push(chunk);
  });
  return buckets;
}

export function greedy(scores: readonly number[], ranks: number): number[][] {
  const buckets = emptyBuckets(ranks);
  const loads = new Float64Array(ranks);
  const share = Math.floor(scores.length / ranks);
  let spare = scores.length % ranks;

  // A binary heap of ranks, lightest on top. A rank found full sinks for good under an infinite load.
  const heap = range(ranks);
  const lighter = (a: number, b: number): boolean => loads[a] < loads[b] || (loads[a] === loads[b] && a < b);
  const addToTop = (load: number): void => {
    const rank = heap[0];
    loads[rank] += load;
    let at = 0;
    for (let child = 1; child < ranks; at = child, child = 2 * child + 1) {
      if (child + 1 < ranks && lighter(heap[child + 1], heap[child])) child++;
      if (lighter(rank, heap[child])) break;
      heap[at] = heap[child];
    }
    heap[at] = rank;
  };

  for (const chunk of heaviestFirst(scores)) {
    while (buckets[heap[0]].length >= share + Math.min(spare, 1)) addToTop(Number.POSITIVE_INFINITY);
    if (buckets[heap[0]].push(chunk) > share) spare--;
    addToTop(scores[chunk]);
  }
  return buckets;
}
