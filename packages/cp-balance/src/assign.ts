import { WgopsError } from '@wgops/core';
import { argumentError, checkInteger, checkList, checkOptions } from '@wgops/core/internal';
import { ascending, type Buckets, checkChunkCount, checkRanks, sum } from './chunks.js';
import { contiguous, greedy, headTail, snake } from './solvers/baselines.js';
import { type Assignment, assess } from './solvers/loads.js';
import { withOwnerLast } from './solvers/machines.js';
import { refined } from './solvers/refined.js';
import { type TrafficGoal, trafficAware } from './solvers/traffic-aware.js';
import type { Workload } from './workload.js';

/**
 * How chunks are given to ranks.
 *
 * - `contiguous`: equal consecutive parts.
 * - `headTail`: a part from the start of the sequence with its mirror image from the end.
 * - `snake`: by descending score, dealt back and forth over the ranks.
 * - `greedy`: by descending score, each to the lightest rank with room.
 * - `refined`: the best of those, improved by exchanges between ranks.
 * - `trafficAware`: gives up a little balance so that ranks need far fewer of each other's keys.
 */
export type Solver = 'contiguous' | 'headTail' | 'snake' | 'greedy' | 'refined' | 'trafficAware';

/** Options of {@link assignChunks}. */
export interface AssignOptions {
  /** The number of ranks. */
  readonly ranks: number;
  /** `'refined'` by default. Scores alone say nothing of traffic, so `'trafficAware'` takes `planBalance`. */
  readonly solver?: Exclude<Solver, 'trafficAware'>;
}

/** How chunks are assigned when there is a mask. */
export interface SolverOptions {
  /** The number of ranks. */
  readonly ranks: number;
  /** `'refined'` by default, or `'trafficAware'` if any of the three options below is given. */
  readonly solver?: Solver;
  /** How far above the mean `trafficAware` may let a load go, as a fraction; 0.02 by default. */
  readonly tolerance?: number;
  /**
   * What fetching one chunk of keys costs, in the units of the scores. Instead of keeping to a tolerance,
   * `trafficAware` then minimises the largest sum of a rank's load and the cost of its fetches.
   */
  readonly communicationWeight?: number;
  /**
   * How many consecutive ranks share a machine; all by default. With several machines, `trafficAware` counts a chunk
   * from a rank's own as an eighth of one from another.
   */
  readonly ranksPerMachine?: number;
}

/** Checked {@link SolverOptions}, with the defaults filled in. */
export interface Strategy {
  readonly ranks: number;
  readonly solver: Solver;
  readonly goal: TrafficGoal;
  readonly ranksPerMachine: number;
}

const BY_SCORE = { contiguous, headTail, snake, greedy, refined };

export const SOLVERS = [...Object.keys(BY_SCORE), 'trafficAware'] as readonly Solver[];

const DEFAULT_TOLERANCE = 0.02;

function checkSolver(operator: string, solver: string, known: readonly string[]): void {
  if (known.includes(solver)) return;
  throw argumentError('INVALID_ARGUMENT', operator, 'solver', `one of ${known.join(', ')}`, solver);
}

export function strategyOf(operator: string, options: SolverOptions): Strategy {
  const { ranks, tolerance, communicationWeight, ranksPerMachine = ranks } = options;
  const goals = Object.entries({ tolerance, communicationWeight }).filter(([, value]) => value !== undefined);
  const { solver = goals.length > 0 || options.ranksPerMachine !== undefined ? 'trafficAware' : 'refined' } = options;
  checkRanks(operator, ranks);
  checkSolver(operator, solver, SOLVERS);
  checkInteger(operator, 'ranksPerMachine', ranksPerMachine, 1);
  if (ranks % ranksPerMachine !== 0) {
    throw argumentError(
      'INVALID_ARGUMENT',
      operator,
      'ranksPerMachine',
      `a divisor of the ${ranks} ranks`,
      ranksPerMachine,
    );
  }
  if (goals.length > 1) {
    throw new WgopsError('INVALID_ARGUMENT', operator, 'give tolerance or communicationWeight, not both');
  }
  for (const [name, value] of goals) {
    if (typeof value !== 'number' || !Number.isFinite(value) || value < 0) {
      throw argumentError('INVALID_ARGUMENT', operator, name, 'a finite number that is not negative', value);
    }
    if (solver !== 'trafficAware') {
      throw argumentError('INVALID_ARGUMENT', operator, 'solver', `"trafficAware" when ${name} is given`, solver);
    }
  }
  const goal =
    communicationWeight === undefined ? { tolerance: tolerance ?? DEFAULT_TOLERANCE } : { communicationWeight };
  return { ranks, solver, goal, ranksPerMachine };
}

const sorted = (buckets: Buckets): Buckets => buckets.map((bucket) => bucket.toSorted(ascending));

export function assignWorkload(workload: Workload, { ranks, solver, goal, ranksPerMachine }: Strategy): Buckets {
  const { scores, tiling } = workload;
  let buckets =
    solver === 'trafficAware'
      ? trafficAware(scores, workload.needs, ranks, goal, ranksPerMachine)
      : BY_SCORE[solver](scores, ranks);
  // Among gathered keys, a short chunk would push all later ones off the tile grid. The baselines are left as defined.
  if (tiling.length % tiling.chunkSize !== 0 && (solver === 'refined' || solver === 'trafficAware')) {
    buckets = withOwnerLast(buckets, scores.length - 1, ranksPerMachine);
  }
  return sorted(buckets);
}

/**
 * Balances chunks whose scores you already have: from `scoreChunks`, or from a cost model of your own.
 *
 * @param scores - One integer for each chunk, not negative. Integers make every sum exact, and so every rank agree.
 *
 * @example
 * ```ts
 * const { loads, imbalance } = assignChunks([1, 2, 3, 4], { ranks: 2 });
 * console.log(loads, imbalance); // [5, 5], 1
 * ```
 */
export function assignChunks(scores: ArrayLike<number>, options: AssignOptions): Assignment {
  const operator = 'assignChunks';
  checkOptions(operator, options, ['ranks', 'solver']);
  const { ranks, solver = 'refined' } = options;
  checkRanks(operator, ranks);
  checkSolver(operator, solver, Object.keys(BY_SCORE));
  checkList(operator, 'scores', scores);
  checkChunkCount(operator, scores.length);
  const values = Array.from(scores);
  for (const [chunk, score] of values.entries()) checkInteger(operator, `scores[${chunk}]`, score, 0);
  checkInteger(operator, 'the sum of the scores', sum(values), 0, 2 ** 50);
  return assess(values, sorted(BY_SCORE[solver](values, ranks)));
}
