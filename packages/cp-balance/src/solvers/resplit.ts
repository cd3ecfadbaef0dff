import { type Buckets, sum } from '../chunks.js';
import { heaviestFirst } from './baselines.js';
import type { Budget } from './subsets.js';

/** The most nodes of one search, so that one hopeless group cannot take the whole budget. */
const MAX_NODES = 20_000;

/** What a node costs, in the steps of a walk over subset sums. */
const STEPS_PER_NODE = 4;

/**
 * Deals the chunks of a few buckets afresh, keeping their counts, so that every load is at most `limit`. Branch and
 * bound, heaviest chunk first; complete unless it runs out of nodes.
 */
export function resplit(
  scores: readonly number[],
  group: Buckets,
  limit: number,
  budget: Budget,
): number[][] | undefined {
  const chunks = heaviestFirst(scores, group.flat());
  // `tail[i]` is the sum of the scores from chunk `i` on, so the last `n` of it are the `n` lightest.
  const tail = new Float64Array(chunks.length + 1);
  for (let at = chunks.length - 1; at >= 0; at--) tail[at] = tail[at + 1] + scores[chunks[at]];
  const slack = group.length * limit - tail[0];
  const slots = group.map((bucket) => bucket.length);
  const room = group.map(() => limit);
  const placed = chunks.map(() => 0);
  let nodes = 0;

  const place = (at: number): boolean => {
    if (at === chunks.length) return true;
    if (++nodes > MAX_NODES) return false;
    // Room that a bucket cannot fill even with the heaviest chunks left has to come out of the slack.
    let wasted = 0;
    for (let bucket = 0; bucket < slots.length; bucket++) {
      wasted += Math.max(room[bucket] - (tail[at] - tail[at + slots[bucket]]), 0);
    }
    if (wasted > slack) return false;

    const score = scores[chunks[at]];
    for (let bucket = 0; bucket < slots.length; bucket++) {
      if (slots[bucket] === 0 || score + tail[chunks.length - slots[bucket] + 1] > room[bucket]) continue;
      if (bucket > 0 && slots[bucket] === slots[bucket - 1] && room[bucket] === room[bucket - 1]) continue;
      placed[at] = bucket;
      slots[bucket]--;
      room[bucket] -= score;
      if (place(at + 1)) return true;
      slots[bucket]++;
      room[bucket] += score;
    }
    return false;
  };

  const found = place(0);
  budget.steps -= STEPS_PER_NODE * (nodes + sum(group.map((bucket) => bucket.length)));
  return found ? group.map((_, bucket) => chunks.filter((_chunk, at) => placed[at] === bucket)) : undefined;
}
