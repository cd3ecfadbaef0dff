import { type Buckets, ownersOf, range } from '../chunks.js';
import { forEachChunk, needsOfBucket, type Runs } from '../needs.js';

/** For each rank, the chunks that pass between it and each other rank, both ways together. */
function tradeOf(needs: readonly Runs[], buckets: Buckets): Map<number, number>[] {
  const owners = ownersOf(buckets);
  const trade = buckets.map(() => new Map<number, number>());
  const add = (from: number, to: number): void => void trade[from].set(to, (trade[from].get(to) ?? 0) + 1);
  buckets.forEach((bucket, rank) => {
    forEachChunk(needsOfBucket(needs, bucket), (chunk) => {
      if (owners[chunk] === rank) return;
      add(rank, owners[chunk]);
      add(owners[chunk], rank);
    });
  });
  return trade;
}

/** Fills one machine after another, each time with the rank that trades most with those already on it. */
function growMachines(trade: readonly Map<number, number>[], ranksPerMachine: number): number[] {
  const free = new Set(range(trade.length));
  const pull = new Float64Array(trade.length);
  const order: number[] = [];
  while (free.size > 0) {
    if (order.length % ranksPerMachine === 0) pull.fill(0);
    let next = -1;
    for (const rank of free) if (next < 0 || pull[rank] > pull[next]) next = rank;
    free.delete(next);
    order.push(next);
    for (const [partner, chunks] of trade[next]) pull[partner] += chunks;
  }
  return order;
}

/** The trade that stays within machines when the ranks stand in `order`. */
function keptInside(trade: readonly Map<number, number>[], order: readonly number[], ranksPerMachine: number): number {
  let kept = 0;
  order.forEach((rank, place) => {
    for (let other = place - (place % ranksPerMachine); other < place; other++)
      kept += trade[rank].get(order[other]) ?? 0;
  });
  return kept;
}

/** Renumbers the ranks so that less crosses between machines. Loads and total traffic stay as they are. */
export function groupByMachine(needs: readonly Runs[], buckets: Buckets, ranksPerMachine: number): Buckets {
  if (ranksPerMachine === 1 || ranksPerMachine === buckets.length) return buckets;
  const trade = tradeOf(needs, buckets);
  const order = growMachines(trade, ranksPerMachine);
  const helps = keptInside(trade, order, ranksPerMachine) > keptInside(trade, range(buckets.length), ranksPerMachine);
  return helps ? order.map((rank) => buckets[rank]) : buckets;
}

/** Renumbers the ranks so that the owner of `chunk` is the last, without parting the ranks of any machine. */
export function withOwnerLast(buckets: Buckets, chunk: number, ranksPerMachine: number): Buckets {
  const owner = buckets.findIndex((bucket) => bucket.includes(chunk));
  const machineOf = (rank: number): number => Math.floor(rank / ranksPerMachine);
  const lateness = (rank: number): number => Number(machineOf(rank) === machineOf(owner)) + Number(rank === owner);
  return range(buckets.length)
    .sort((a, b) => lateness(a) - lateness(b))
    .map((rank) => buckets[rank]);
}
