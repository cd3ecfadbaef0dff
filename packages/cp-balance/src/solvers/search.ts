// The phases of the search for less traffic, and the steps that each may take.
import { type Buckets, max, sum } from '../chunks.js';
import { anneal, FULL_TRIALS_PER_CHUNK } from './anneal.js';
import { Footprint, type Need, reachOf } from './footprint.js';
import { inGroups, type Problem } from './groups.js';
import { loadOf, lowerBoundOf } from './loads.js';
import { groupByMachine, hasLocality } from './machines.js';
import { packed } from './packed.js';
import { refined } from './refined.js';

/** With more chunks a rank than this, neighbours are annealed in groups: single swaps would be slow and too small. */
const MAX_CHUNKS_PER_RANK = 32;

/** The groups that a rank has in the coarse start of a large problem. */
const COARSE_GROUPS_PER_RANK = 4;

/** The most steps of one annealing run. A trial takes one for each run of a rank's needs, and some in any case. */
const MAX_STEPS = 130_000_000;
const STEPS_PER_TRIAL = 12;

/** The least share of those steps, for a run from a good start. On a large problem more would gain little. */
const POLISH_SHARE = 1 / 4;

/** The share of a full annealing run that `steps` pay for. Pricing a swap for `peers` takes a step for each. */
function effortFor(steps: number, reach: readonly Need[][], ranks: number, peers: number = 0): number {
  const stepsPerTrial = STEPS_PER_TRIAL + sum(reach.map((runs) => runs.length)) / ranks + peers;
  return Math.min(steps / (stepsPerTrial * FULL_TRIALS_PER_CHUNK * reach.length), 1);
}

/** Each rank's time, and the remote chunks of all. */
function measure(
  { scores, model }: Problem,
  reach: readonly Need[][],
  buckets: Buckets,
): { times: number[]; remote: number } {
  const remotes = buckets.map((bucket) => new Footprint(reach, bucket).remote);
  return {
    times: remotes.map((remote, rank) => loadOf(scores, buckets[rank]) + model.weight * remote),
    remote: sum(remotes),
  };
}

/** The start that suits documents which span many ranks, and the limit that it aims at. */
function packedStart(problem: Problem, reach: readonly Need[][]): { buckets: Buckets; limit: number } {
  const { scores, ranks, model } = problem;
  const byLoad = packed(scores, reach, ranks, model.limit(sum(scores) / ranks));
  // If traffic takes time, that first packing tells how much there is.
  const limit = model.limit(sum(measure(problem, reach, byLoad).times) / ranks);
  return { buckets: model.weight === 0 ? byLoad : packed(scores, reach, ranks, limit, model.weight), limit };
}

/** The start that suits short documents: a few large groups a rank, annealed. There is none if a group passes `limit`. */
function coarseStarts(problem: Problem, limit: number): Buckets[] {
  if (problem.scores.length < 2 * COARSE_GROUPS_PER_RANK * problem.ranks) return [];
  const { scores, needs, ranks, model, expand } = inGroups(problem, COARSE_GROUPS_PER_RANK);
  if (lowerBoundOf(scores, ranks) > limit) return [];
  const reach = reachOf(needs);
  const effort = effortFor(MAX_STEPS, reach, ranks);
  return [expand(anneal(scores, reach, refined(scores, ranks), model, { effort, heat: 1 }))];
}

/**
 * Assignments with less traffic than `balanced`: what each phase ends with, since a later one is not always better.
 * The time limit is only a penalty, so a rank may end past it.
 */
export function search(problem: Problem, balanced: Buckets, ranksPerMachine: number): Buckets[] {
  const { scores, needs, ranks, model } = problem;
  if (scores.length > MAX_CHUNKS_PER_RANK * ranks) {
    const grouped = inGroups(problem, MAX_CHUNKS_PER_RANK);
    return search(grouped, refined(grouped.scores, ranks), ranksPerMachine).map(grouped.expand);
  }
  const reach = reachOf(needs);
  const improve = (start: Buckets, share: number, machineSize?: number): Buckets => {
    const effort = effortFor(share * MAX_STEPS, reach, ranks, machineSize);
    // A short run starts cooler, since it could not mend what it melts.
    return anneal(scores, reach, start, model, { effort, heat: effort, ranksPerMachine: machineSize });
  };

  const affordable = effortFor(MAX_STEPS, reach, ranks);
  const { buckets, limit } = packedStart(problem, reach);
  const costOf = (start: Buckets): number => {
    const { times, remote } = measure(problem, reach, start);
    return model.weight === 0 ? remote : max(times);
  };
  const starts = [buckets, ...(affordable < 1 ? coarseStarts(problem, limit) : [])].sort(
    (a, b) => costOf(a) - costOf(b),
  );
  // Documents first gather on ranks. A search that prices machines from the start ends with more traffic between them.
  const gathered = improve(affordable < 1 ? starts[0] : balanced, Math.max(affordable, POLISH_SHARE));
  if (!hasLocality(ranks, ranksPerMachine)) return [...starts, gathered];
  const grouped = groupByMachine(needs, gathered, ranksPerMachine);
  return [...starts, gathered, improve(grouped, POLISH_SHARE, ranksPerMachine)];
}
