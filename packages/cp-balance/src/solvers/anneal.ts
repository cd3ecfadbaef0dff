import { type Buckets, ownersOf, sum } from '../chunks.js';
import { mix } from '../digest.js';
import { heaviestFirst } from './baselines.js';
import { Footprint, type Need } from './footprint.js';
import { loadOf } from './loads.js';
import { Locality, SAVING_INSIDE } from './locality.js';

/** What a rank's time is, and how much of it is too much. */
export interface TimeModel {
  /** A rank's time is its load plus this much for each unit of its traffic. */
  readonly weight: number;
  /** The time that no rank should pass, given the mean time. */
  limit(meanTime: number): number;
}

/** How one run goes. */
export interface AnnealOptions {
  /** The share of a full run's trials that it makes. */
  readonly effort: number;
  /** 1 to start as a full run does. With less it starts cooler, and minds the time limit sooner. */
  readonly heat: number;
  /** If given, a chunk from a rank's own machine is less than a unit of traffic. */
  readonly ranksPerMachine?: number;
}

/**
 * The schedule, in units of the chunks that a mean chunk needs. Early on, swaps are noisy and overloading is cheap, so
 * that a document's chunks can gather on a few ranks. By the end only improvements pass, and overloading is ruinous.
 * Each stage multiplies, because `Math.pow` and `Math.exp` may round differently from one engine to the next.
 */
const STAGES = 40;
const TEMPERATURE = { first: 0.3, factor: 0.9 };
const PENALTY = { first: 0.2, factor: 1.17 };

/** Swaps tried for each chunk in a stage, and in all. */
const TRIALS_PER_CHUNK = 12;
export const FULL_TRIALS_PER_CHUNK: number = STAGES * TRIALS_PER_CHUNK;

/** How far apart, in order of score, two chunks may be for a swap that is meant to leave loads nearly unchanged. */
const SCORE_NEIGHBOURS = 32;

/** Simulated annealing over swaps of two chunks. A rank costs its traffic, plus a penalty for excess time. */
class Annealer {
  readonly #buckets: number[][];
  readonly #scores: readonly number[];
  readonly #reach: readonly Need[][];
  readonly #model: TimeModel;
  readonly #owners: number[];
  readonly #loads: number[];
  readonly #footprints: Footprint[];
  readonly #locality: Locality | undefined;
  readonly #byScore: number[];
  readonly #placeByScore: Int32Array;
  readonly #meanScore: number;
  #counter = 0;
  #limit = 0;
  #temperature = 0;
  #penalty = 0;

  constructor(
    scores: readonly number[],
    reach: readonly Need[][],
    start: Buckets,
    model: TimeModel,
    ranksPerMachine?: number,
  ) {
    this.#buckets = start.map((bucket) => [...bucket]);
    this.#scores = scores;
    this.#reach = reach;
    this.#model = model;
    this.#owners = ownersOf(start);
    this.#loads = start.map((bucket) => loadOf(scores, bucket));
    this.#footprints = start.map((bucket) => new Footprint(this.#reach, bucket));
    if (ranksPerMachine) this.#locality = new Locality(start, this.#footprints, ranksPerMachine);
    this.#byScore = heaviestFirst(scores);
    this.#placeByScore = new Int32Array(scores.length);
    for (const [place, chunk] of this.#byScore.entries()) this.#placeByScore[chunk] = place;
    this.#meanScore = sum(scores) / scores.length;
  }

  run(effort: number, heat: number): Buckets {
    const chunks = this.#scores.length;
    const ranks = this.#buckets.length;
    const runs = this.#reach.flat();
    const meanReach = sum(runs.map(({ start, end }) => end - start)) / chunks;
    const trials = Math.ceil(effort * TRIALS_PER_CHUNK * chunks);
    this.#temperature = TEMPERATURE.first * meanReach * heat * heat;
    this.#penalty = (PENALTY.first * meanReach) / heat;
    for (let stage = 0, chunk = 0; stage < STAGES; stage++) {
      const traffic = sum(this.#buckets.map((_, rank) => this.#trafficOf(rank)));
      this.#limit = this.#model.limit((sum(this.#loads) + this.#model.weight * traffic) / ranks);
      for (let trial = 0; trial < trials; trial++, chunk = (chunk + 1) % chunks) {
        this.#trySwap(chunk, this.#partnerFor(chunk));
      }
      this.#temperature *= TEMPERATURE.factor;
      this.#penalty *= PENALTY.factor;
    }
    return this.#buckets;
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
    const bucket = this.#buckets[this.#owners[friend]];
    return bucket[this.#randomBelow(bucket.length)];
  }

  #trafficOf(rank: number): number {
    return this.#footprints[rank].remote - (this.#locality ? SAVING_INSIDE * this.#locality.inside[rank] : 0);
  }

  /** The penalty is convex, so that an excess spreads through full ranks until it reaches one with room. */
  #cost(load: number, traffic: number): number {
    const excess = Math.max(load + this.#model.weight * traffic - this.#limit, 0) / this.#meanScore;
    return traffic + this.#penalty * excess * (1 + excess);
  }

  #trySwap(first: number, second: number): void {
    const a = this.#owners[first];
    const b = this.#owners[second];
    if (a === b) return;
    const locality = this.#locality;
    const shift = this.#scores[second] - this.#scores[first];
    const loadA = this.#loads[a] + shift;
    const loadB = this.#loads[b] - shift;
    // Leading zeros are geometrically distributed: Metropolis's rule without a logarithm.
    const noise = this.#temperature * Math.clz32(this.#randomBits());
    const before = this.#cost(this.#loads[a], this.#trafficOf(a)) + this.#cost(this.#loads[b], this.#trafficOf(b));
    const allowed = before + noise;
    if (this.#cost(loadA, 0) + this.#cost(loadB, 0) > allowed) return;

    const runsA = locality && [];
    const runsB = locality && [];
    const remoteA = this.#footprints[a].remoteAfterSwap(first, second, runsA);
    const remoteB = this.#footprints[b].remoteAfterSwap(second, first, runsB);
    if (locality && runsA && runsB) {
      const trafficA = remoteA - SAVING_INSIDE * locality.insideAfterSwap(a, b, first, runsA);
      const trafficB = remoteB - SAVING_INSIDE * locality.insideAfterSwap(b, a, second, runsB);
      // A peer's traffic changes by one chunk at most, so its penalty is taken to stay as it is.
      const gain = locality.gainOfPeers(a, b, first, second) + locality.gainOfPeers(b, a, second, first);
      if (this.#cost(loadA, trafficA) + this.#cost(loadB, trafficB) - SAVING_INSIDE * gain > allowed) return;
      locality.swap(a, b, first, second, runsA);
      locality.swap(b, a, second, first, runsB);
    } else if (this.#cost(loadA, remoteA) + this.#cost(loadB, remoteB) > allowed) return;
    this.#replace(a, first, second, remoteA);
    this.#replace(b, second, first, remoteB);
  }

  #replace(rank: number, removed: number, added: number, remote: number): void {
    this.#buckets[rank][this.#buckets[rank].indexOf(removed)] = added;
    this.#owners[added] = rank;
    this.#loads[rank] += this.#scores[added] - this.#scores[removed];
    this.#footprints[rank].swap(removed, added, remote);
  }
}

/** Lowers the traffic of `start`. The time limit is only a penalty, so a rank may end a little past it. */
export function anneal(
  scores: readonly number[],
  reach: readonly Need[][],
  start: Buckets,
  model: TimeModel,
  { effort, heat, ranksPerMachine }: AnnealOptions,
): Buckets {
  return new Annealer(scores, reach, start, model, ranksPerMachine).run(effort, heat);
}
