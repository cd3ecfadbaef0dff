import { type Buckets, ownersOf, range } from '../chunks.js';
import { needsOfBucket, type Runs } from '../needs.js';

/** About the most needs that are looked at, over all ranks. A rank with more than its share is sampled. */
const MAX_SAMPLES = 2 ** 16;
const MIN_SAMPLES_PER_RANK = 16;

/** Whether some pairs of ranks share a machine and others do not. */
export function hasLocality(ranks: number, ranksPerMachine: number): boolean {
  return ranksPerMachine > 1 && ranksPerMachine < ranks;
}

/** For each rank, the chunks that pass between it and each other rank, both ways together. */
function tradeOf(needs: readonly Runs[], buckets: Buckets): Map<number, number>[] {
  const owners = ownersOf(buckets);
  const trade = buckets.map(() => new Map<number, number>());
  const samples = Math.max(MAX_SAMPLES / buckets.length, MIN_SAMPLES_PER_RANK);
  buckets.forEach((bucket, rank) => {
    const runs = needsOfBucket(needs, bucket);
    const stride = Math.ceil(runs.reduce((size, edge, at) => size + (at % 2 === 0 ? -edge : edge), 0) / samples);
    const add = (from: number, to: number): void => void trade[from].set(to, (trade[from].get(to) ?? 0) + stride);
    for (let at = 0; at < runs.length; at += 2) {
      for (let chunk = runs[at + 1] - 1 - (rank % stride); chunk >= runs[at]; chunk -= stride) {
        if (owners[chunk] === rank) continue;
        add(rank, owners[chunk]);
        add(owners[chunk], rank);
      }
    }
  });
  return trade;
}

/** Fills one machine after another, each time with the rank that trades most with those already on it. */
function growMachines(trade: readonly Map<number, number>[], ranksPerMachine: number): number[] {
  const order: number[] = [];
  const isPlaced = new Uint8Array(trade.length);
  /** The trade with the present machine, of the free ranks that have any. */
  const pull = new Map<number, number>();
  for (let firstFree = 0; order.length < trade.length; ) {
    if (order.length % ranksPerMachine === 0) pull.clear();
    while (isPlaced[firstFree]) firstFree++;
    let [next, most] = [firstFree, 0];
    for (const [rank, chunks] of pull)
      if (chunks > most || (chunks === most && rank < next)) [next, most] = [rank, chunks];
    order.push(next);
    isPlaced[next] = 1;
    pull.delete(next);
    for (const [partner, chunks] of trade[next])
      if (!isPlaced[partner]) pull.set(partner, (pull.get(partner) ?? 0) + chunks);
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
  if (!hasLocality(buckets.length, ranksPerMachine)) return buckets;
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
