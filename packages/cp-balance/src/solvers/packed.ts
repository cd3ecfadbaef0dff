// First-fit decreasing that follows the keys. On thousands of ranks it does as well as annealing, in O(N log N).
import { type Buckets, range, sum } from '../chunks.js';
import { shares } from './baselines.js';
import { Footprint, type Need } from './footprint.js';
import { loadOf } from './loads.js';
import { Stock } from './stock.js';

/**
 * Fills one rank after another up to `limit`, which the last ranks may pass. A rank starts from the heaviest chunk that
 * is left, its seed, and adds chunks from among the seed's keys: under a document mask those need nothing more. When no
 * other fits, light chunks make up the count. If they would leave much room, the rank takes a further, lighter seed.
 *
 * @param weight - The room that each chunk of a seed's keys takes, beside the scores.
 */
export function packed(
  scores: readonly number[],
  reach: readonly Need[][],
  ranks: number,
  limit: number,
  weight: number = 0,
): Buckets {
  const inSequence = new Stock(scores, range(scores.length));
  const ascendingScore = range(scores.length).sort((a, b) => scores[a] - scores[b] || a - b);
  const byScore = new Stock(scores, ascendingScore);
  const lightRun = (order: Stock, count: number): number[] => order.from(byScore.lightest(), count);
  let unplaced = sum(scores);

  return shares(scores.length, ranks).map((share, rank) => {
    if (share === 0) return [];
    const bucket: number[] = [];
    let room = limit;
    const take = (chunk: number): void => {
      inSequence.take(chunk);
      byScore.take(chunk);
      bucket.push(chunk);
      room -= scores[chunk];
      unplaced -= scores[chunk];
    };
    /** Takes the heaviest chunk with a score of at most `most`, and gives the run of its keys that it lies in. */
    const takeSeed = (most: number): Need => {
      const seed = byScore.lastUpTo(most);
      const keys = reach[seed].find(({ end }) => seed < end) as Need;
      take(seed);
      room -= weight * (keys.end - keys.start);
      return keys;
    };
    // The lightest chunk shares its keys with its neighbours under a causal mask, and with its equals under a full one.
    const remoteOf = (order: Stock): number => new Footprint(reach, lightRun(order, share)).remote;
    const fillerOrder = remoteOf(inSequence) <= remoteOf(byScore) ? inSequence : byScore;
    // To leave this much room does not raise the mean load of the ranks that follow.
    const slack = weight > 0 ? 0 : limit - unplaced / (ranks - rank);

    let keys = takeSeed(Number.MAX_VALUE);
    while (bucket.length < share) {
      const slots = share - bucket.length;
      const filler = lightRun(fillerOrder, slots);
      const spare = room - loadOf(scores, filler);
      // The heaviest chunk that can stand in for the last of the filler.
      const most = spare + scores[filler[slots - 1]];
      const related = inSequence.lastUpTo(most, keys.end);
      if (related >= keys.start) take(related);
      else if (spare >= 0 && spare <= Math.max(slack, room / slots)) filler.forEach(take);
      else keys = takeSeed(Math.max(Math.min(room / slots, most), scores[filler[0]]));
    }
    return bucket;
  });
}
