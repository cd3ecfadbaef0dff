import { type Buckets, partitionPoint } from '../chunks.js';
import { contiguous, greedy, headTail, snake } from './baselines.js';
import { largestLoad, loadOf, lowerBoundOf } from './loads.js';
import { resplit } from './resplit.js';
import { type Budget, bestExchange, findSubset, subsetCount, subsetSums } from './subsets.js';

/** The budget: a floor that lets small cases finish, and a part that keeps large ones linear. */
const BASE_STEPS = 300_000;
const STEPS_PER_CHUNK = 500;

/** What making and sorting one subset sum costs, in the steps of a walk over them. */
const STEPS_PER_SUM = 8;

/** Exchanges grow until a rank has this many subsets to offer: four chunks of 16, or two of 64. */
const MAX_SUBSETS = 2048;

/** Above this many chunks a rank, branch and bound finds nothing that exchanges have not. */
const MAX_RESPLIT_CHUNKS = 8;

/** One rank's chunks. Replaced rather than changed, so its cached sums never go stale. */
class Holding {
  readonly rank: number;
  readonly chunks: readonly number[];
  readonly load: number;
  readonly #scores: number[];
  readonly #sums: Float64Array[] = [];

  constructor(scores: readonly number[], rank: number, chunks: readonly number[]) {
    this.rank = rank;
    this.chunks = chunks;
    this.load = loadOf(scores, chunks);
    this.#scores = chunks.map((chunk) => scores[chunk]);
  }

  /** The sums of its subsets of `size` chunks, ascending, charged for one walk over them. */
  sums(size: number, budget: Budget): Float64Array {
    const cached = this.#sums[size] !== undefined;
    this.#sums[size] ??= subsetSums(this.#scores, size);
    budget.steps -= this.#sums[size].length * (cached ? 1 : STEPS_PER_SUM);
    return this.#sums[size];
  }

  /** Splits off `size` chunks worth `total`, which must be one of its sums. */
  split(size: number, total: number): { kept: number[]; given: number[] } {
    const picked = findSubset(this.#scores, size, total) ?? [];
    return { kept: this.chunks.filter((_, at) => !picked.includes(at)), given: picked.map((at) => this.chunks[at]) };
  }
}

/** New chunks for some holdings. */
type Move = readonly (readonly [Holding, readonly number[]])[];

/** Trades `size` of the heavy rank's chunks for lighter ones, if that leaves both below its present load. */
function exchange(heavy: Holding, light: Holding, size: number, budget: Budget): Move | undefined {
  // Ranks whose counts differ may also trade places in that.
  for (const returned of new Set([size, size + light.chunks.length - heavy.chunks.length])) {
    if (returned > light.chunks.length) continue;
    const totals = bestExchange(heavy.sums(size, budget), light.sums(returned, budget), heavy.load - light.load);
    if (!totals) continue;
    const fromHeavy = heavy.split(size, totals[0]);
    const fromLight = light.split(returned, totals[1]);
    return [
      [heavy, [...fromHeavy.kept, ...fromLight.given]],
      [light, [...fromLight.kept, ...fromHeavy.given]],
    ];
  }
  return undefined;
}

/** The smallest exchange that relieves the last of `byLoad`, with the lightest partner that allows one. */
function relieveByPair(byLoad: readonly Holding[], budget: Budget): Move | undefined {
  const heavy = byLoad[byLoad.length - 1];
  const count = heavy.chunks.length;
  // Trading more than half is the same as trading the rest and swapping names.
  for (let size = 1; 2 * size <= count + 1 && (size === 1 || subsetCount(count, size) <= MAX_SUBSETS); size++) {
    for (const light of byLoad) {
      if (light.load > heavy.load - 2 || budget.steps <= 0) break;
      const move = exchange(heavy, light, size, budget);
      if (move) return move;
    }
  }
  return undefined;
}

/** A fresh split of the last of `byLoad` and two others that leaves all three below its present load. */
function relieveByTriple(scores: readonly number[], byLoad: readonly Holding[], budget: Budget): Move | undefined {
  const heavy = byLoad[byLoad.length - 1];
  if (heavy.chunks.length > MAX_RESPLIT_CHUNKS) return undefined;
  const limit = heavy.load - 1;
  for (let second = 1; second < byLoad.length - 1; second++) {
    for (let first = 0; first < second && budget.steps > 0; first++) {
      if (heavy.load + byLoad[first].load + byLoad[second].load > 3 * limit) break;
      const group = [heavy, byLoad[first], byLoad[second]];
      const chunks = group.map((holding) => holding.chunks);
      const split = resplit(scores, chunks, limit, budget);
      if (split) return group.map((holding, at) => [holding, split[at]]);
    }
  }
  return undefined;
}

const compare = (a: Holding, b: Holding): number => a.load - b.load || b.rank - a.rank;

/** Where `holding` stands, or belongs, in `byLoad`. */
function placeOf(byLoad: readonly Holding[], holding: Holding): number {
  return partitionPoint(byLoad, (other) => compare(other, holding) < 0);
}

const budgetFor = (scores: readonly number[]): Budget => ({ steps: BASE_STEPS + STEPS_PER_CHUNK * scores.length });

/** Relieves the heaviest rank until no load is above `target`, no move helps or the budget is spent. */
export function refine(
  scores: readonly number[],
  start: Buckets,
  target: number,
  budget: Budget = budgetFor(scores),
): Buckets {
  const buckets = [...start];
  const byLoad = start.map((chunks, rank) => new Holding(scores, rank, chunks)).sort(compare);
  while (byLoad[byLoad.length - 1].load > target) {
    const move = relieveByPair(byLoad, budget) ?? relieveByTriple(scores, byLoad, budget);
    if (!move) break;
    for (const [old, chunks] of move) {
      const holding = new Holding(scores, old.rank, chunks);
      byLoad.splice(placeOf(byLoad, old), 1);
      byLoad.splice(placeOf(byLoad, holding), 0, holding);
      buckets[old.rank] = chunks;
    }
  }
  return buckets;
}

/** Refines the best baseline. If that ends above the lower bound with steps to spare, the other baselines get a turn. */
export function refined(scores: readonly number[], ranks: number): Buckets {
  const target = Math.ceil(lowerBoundOf(scores, ranks));
  const budget = budgetFor(scores);
  // On a tie the earlier start wins, and those keep neighbouring chunks together, which means less traffic.
  const starts = [contiguous, headTail, greedy, snake]
    .map((solve) => solve(scores, ranks))
    .sort((a, b) => largestLoad(scores, a) - largestLoad(scores, b));
  let best: Buckets = starts[0];
  for (const start of starts) {
    if (budget.steps <= 0 || largestLoad(scores, best) <= target) break;
    const found = refine(scores, start, target, budget);
    if (largestLoad(scores, found) < largestLoad(scores, best)) best = found;
  }
  return best;
}
