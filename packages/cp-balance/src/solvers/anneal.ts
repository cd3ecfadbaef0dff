import { type Buckets, ownersOf, sum } from '../chunks.js';
import { mix } from '../digest.js';
import type { Runs } from '../needs.js';
import { heaviestFirst } from './baselines.js';
import { Footprint, type Need, reachOf } from './footprint.js';
import { loadOf } from './loads.js';

/** What a rank's time is, and how much of it is too much. */
export interface TimeModel {
  /** A rank's time is its load plus this much for each remote chunk. */
  readonly weight: number;
  /** The time that no rank should pass, given the mean time. */
  limit(meanTime: number): number;
}

/**
 * The schedule, in units of the chunks that a mean chunk needs. Early on, swaps are noisy and overloading is cheap, so
 * that a document's chunks can gather on a few ranks. By the end only improvements pass, and overloading is ruinous.
 * Each stage multiplies, because `Math.pow` and `Math.exp` may round differently from one engine to the next.
 */
const STAGES = 40;
const TEMPERATURE = { first: 0.3, factor: 0.9 };
const PENALTY = { first: 0.2, factor: 1.17 };

/** Swaps tried for each chunk in a stage, and the most runs that a stage may walk to price them. */
const TRIALS_PER_CHUNK = 12;
const MAX_STAGE_STEPS = 2 ** 23;

/** How far apart, in order of score, two chunks may be for a swap that is meant to leave loads nearly unchanged. */
const SCORE_NEIGHBOURS = 32;

/** Simulated annealing over swaps of two chunks. A rank costs its remote chunks, plus a penalty for excess time. */
class Annealer {
  readonly buckets: number[][];
  readonly #scores: readonly number[];
  readonly #reach: readonly Need[][];
  readonly #model: TimeModel;
  readonly #owners: number[];
  readonly #loads: number[];
  readonly #footprints: Footprint[];
  readonly #byScore: number[];
  readonly #placeByScore: Int32Array;
  readonly #meanScore: number;
  #counter = 0;
  #limit = 0;
  #temperature = 0;
  #penalty = 0;

  constructor(scores: readonly number[], needs: readonly Runs[], start: Buckets, model: TimeModel) {
    this.buckets = start.map((bucket) => [...bucket]);
    this.#scores = scores;
    this.#reach = reachOf(needs);
    this.#model = model;
    this.#owners = ownersOf(start);
    this.#loads = start.map((bucket) => loadOf(scores, bucket));
    this.#footprints = start.map((bucket) => new Footprint(this.#reach, bucket));
    this.#byScore = heaviestFirst(scores);
    this.#placeByScore = new Int32Array(scores.length);
    for (const [place, chunk] of this.#byScore.entries()) this.#placeByScore[chunk] = place;
    this.#meanScore = sum(scores) / scores.length;
  }

  run(): void {
    const chunks = this.#scores.length;
    const ranks = this.buckets.length;
    const runs = this.#reach.flat();
    const meanReach = sum(runs.map(({ start, end }) => end - start)) / chunks;
    const trials = Math.min(TRIALS_PER_CHUNK * chunks, Math.ceil((MAX_STAGE_STEPS * ranks) / runs.length));
    this.#temperature = TEMPERATURE.first * meanReach;
    this.#penalty = PENALTY.first * meanReach;
    for (let stage = 0, chunk = 0; stage < STAGES; stage++) {
      const remote = sum(this.#footprints.map((footprint) => footprint.remote));
      this.#limit = this.#model.limit((sum(this.#loads) + this.#model.weight * remote) / ranks);
      for (let trial = 0; trial < trials; trial++, chunk = (chunk + 1) % chunks) {
        this.#trySwap(chunk, this.#partnerFor(chunk));
      }
      this.#temperature *= TEMPERATURE.factor;
      this.#penalty *= PENALTY.factor;
    }
  }

  #randomBits(): number {
    this.#counter = (this.#counter + 0x9e3779b9) | 0;
    return mix(this.#counter);
  }

  #randomBelow(count: number): number {
    return Math.floor(((this.#randomBits() >>> 0) / 2 ** 32) * count);
  }

  /** Mostly a chunk of a rank that already has `chunk`'s neighbour or shares its keys; else one of like score. */
  #partnerFor(chunk: number): number {
    const last = this.#scores.length - 1;
    const kind = this.#randomBelow(8);
    if (kind < 2) {
      const place = this.#placeByScore[chunk] + this.#randomBelow(2 * SCORE_NEIGHBOURS + 1) - SCORE_NEIGHBOURS;
      return this.#byScore[Math.min(Math.max(place, 0), last)];
    }
    let friend = kind === 2 ? chunk - 1 : chunk + 1;
    if (kind > 3) {
      // Twice the run's length, since under a causal mask the chunks that share its keys lie past its end too.
      const { start, end } = this.#reach[chunk][this.#randomBelow(this.#reach[chunk].length)];
      friend = start + this.#randomBelow(2 * (end - start));
    }
    if (friend < 0 || friend > last) return chunk;
    const bucket = this.buckets[this.#owners[friend]];
    return bucket[this.#randomBelow(bucket.length)];
  }

  /** The penalty is convex, so that an excess spreads through full ranks until it reaches one with room. */
  #cost(load: number, remote: number): number {
    const excess = Math.max(load + this.#model.weight * remote - this.#limit, 0) / this.#meanScore;
    return remote + this.#penalty * excess * (1 + excess);
  }

  #trySwap(first: number, second: number): void {
    const a = this.#owners[first];
    const b = this.#owners[second];
    if (a === b) return;
    const loads = this.#loads;
    const footprints = this.#footprints;
    const shift = this.#scores[second] - this.#scores[first];
    // Leading zeros are geometrically distributed: Metropolis's rule without a logarithm.
    const noise = this.#temperature * Math.clz32(this.#randomBits());
    const allowed = this.#cost(loads[a], footprints[a].remote) + this.#cost(loads[b], footprints[b].remote) + noise;
    if (this.#cost(loads[a] + shift, 0) + this.#cost(loads[b] - shift, 0) > allowed) return;

    const remoteA = footprints[a].remoteAfterSwap(first, second);
    const remoteB = footprints[b].remoteAfterSwap(second, first);
    if (this.#cost(loads[a] + shift, remoteA) + this.#cost(loads[b] - shift, remoteB) > allowed) return;
    this.#replace(a, first, second, remoteA);
    this.#replace(b, second, first, remoteB);
  }

  #replace(rank: number, removed: number, added: number, remote: number): void {
    this.buckets[rank][this.buckets[rank].indexOf(removed)] = added;
    this.#owners[added] = rank;
    this.#loads[rank] += this.#scores[added] - this.#scores[removed];
    this.#footprints[rank].swap(removed, added, remote);
  }
}

/** Lowers the remote chunks of `start`. The time limit is only a penalty, so a rank may end a little past it. */
export function anneal(scores: readonly number[], needs: readonly Runs[], start: Buckets, model: TimeModel): Buckets {
  const annealer = new Annealer(scores, needs, start, model);
  annealer.run();
  return annealer.buckets;
}
