import { ascending, type Buckets, range } from '../chunks.js';
import type { Runs } from '../needs.js';
import type { Footprint } from './footprint.js';

/** What a chunk from the same machine costs, beside one from another: roughly a network card's speed over NVLink's. */
const PRICE_INSIDE = 1 / 8;

/** What each such chunk saves. */
export const SAVING_INSIDE = 1 - PRICE_INSIDE;

/** 1 if `runs` hold `chunk`, and else 0. */
function holds(runs: Runs, chunk: number): number {
  let at = 0;
  while (at < runs.length && runs[at] <= chunk) at++;
  return at & 1;
}

/** How many of the ascending `chunks` are below `limit`. */
function countBelow(chunks: Int32Array, limit: number): number {
  let low = 0;
  for (let high = chunks.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (chunks[middle] < limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** How much of each rank's footprint its own machine holds, kept so that a swap is priced without a recount. */
export class Locality {
  /** For each rank, the chunks that it needs from the other ranks of its machine. */
  readonly inside: number[];
  readonly #size: number;
  readonly #counts: readonly number[];
  /** Each rank's footprint. */
  readonly #runs: Runs[];
  /** Each machine's chunks, ascending. */
  readonly #held: Int32Array[];

  constructor(buckets: Buckets, footprints: readonly Footprint[], ranksPerMachine: number) {
    this.#size = ranksPerMachine;
    this.#counts = buckets.map((bucket) => bucket.length);
    this.#runs = footprints.map((footprint) => footprint.runs());
    this.#held = range(buckets.length / ranksPerMachine).map((machine) => {
      const ranks = buckets.slice(machine * ranksPerMachine, (machine + 1) * ranksPerMachine);
      return Int32Array.from(ranks.flat().sort(ascending));
    });
    this.inside = this.#runs.map((runs, rank) => this.#countInside(rank, runs));
  }

  /** What `inside[rank]` would be with the footprint `runs`, after it gave `removed` to `partner` for another chunk. */
  insideAfterSwap(rank: number, partner: number, removed: number, runs: Runs): number {
    const count = this.#countInside(rank, runs);
    return this.#machineOf(rank) === this.#machineOf(partner) ? count : count + 1 - holds(runs, removed);
  }

  /** How much more the other ranks of its machine would find there. With `apply`, it is added to their counts. */
  gainOfPeers(rank: number, partner: number, removed: number, added: number, apply: boolean = false): number {
    const machine = this.#machineOf(rank);
    if (machine === this.#machineOf(partner)) return 0;
    let total = 0;
    for (let peer = machine * this.#size; peer < (machine + 1) * this.#size; peer++) {
      if (peer === rank) continue;
      const gain = holds(this.#runs[peer], added) - holds(this.#runs[peer], removed);
      if (apply) this.inside[peer] += gain;
      total += gain;
    }
    return total;
  }

  /** Makes one rank's half of a swap. */
  swap(rank: number, partner: number, removed: number, added: number, runs: Runs): void {
    this.inside[rank] = this.insideAfterSwap(rank, partner, removed, runs);
    this.#runs[rank] = runs;
    if (this.#machineOf(rank) === this.#machineOf(partner)) return;
    this.gainOfPeers(rank, partner, removed, added, true);
    const held = this.#held[this.#machineOf(rank)];
    let at = countBelow(held, removed);
    for (; at > 0 && held[at - 1] > added; at--) held[at] = held[at - 1];
    for (; at < held.length - 1 && held[at + 1] < added; at++) held[at] = held[at + 1];
    held[at] = added;
  }

  #machineOf(rank: number): number {
    return Math.floor(rank / this.#size);
  }

  #countInside(rank: number, runs: Runs): number {
    const held = this.#held[this.#machineOf(rank)];
    let count = -this.#counts[rank];
    for (let at = 0; at < runs.length; at += 2) count += countBelow(held, runs[at + 1]) - countBelow(held, runs[at]);
    return count;
  }
}
