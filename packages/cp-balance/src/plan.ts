import { checkInteger, checkOptions } from '@wgops/core/internal';
import type { Mask } from '@wgops/mask';
import { assignWorkload, type Solver, type SolverOptions, type Strategy, strategyOf } from './assign.js';
import { type Buckets, ownersOf, tokensOf } from './chunks.js';
import { digestOf } from './digest.js';
import { localize } from './local-mask.js';
import { forEachChunk, needsOfBucket } from './needs.js';
import type { PlanJson } from './plan-json.js';
import type { CostModel } from './scores.js';
import { type Assignment, assess } from './solvers/loads.js';
import { type Traffic, type TrafficOptions, trafficOf } from './traffic.js';
import { type ScoreOptions, Workload } from './workload.js';

/** Options of {@link planBalance}. Only `ranks` is required. */
export interface PlanOptions extends SolverOptions, ScoreOptions {}

/** A rank's mask over only the keys that it needs. */
export interface CompactMask {
  /** The rank's rows against the keys of `chunks`. */
  readonly mask: Mask;
  /** The key chunks, as {@link Plan.neededChunks} lists them. */
  readonly chunks: number[];
  /** The token that each key of `mask` is. */
  readonly keyPositions: Int32Array;
}

/** Makes a plan from buckets that are already checked. */
export let createPlan: (workload: Workload, strategy: Strategy, buckets: Buckets) => Plan;

/** Which rank holds which tokens of a sequence, and what each needs to attend to them. Immutable. */
export class Plan implements Assignment {
  /** The mask of the whole sequence. */
  readonly mask: Mask;
  /** The number of tokens. */
  readonly length: number;
  /** The number of ranks. */
  readonly ranks: number;
  /** Tokens in a chunk. Chunk `c` starts at token `c * chunkSize`; the last may be short. */
  readonly chunkSize: number;
  /** The solver that made the plan. */
  readonly solver: Solver;
  /** What the scores and loads count. */
  readonly cost: CostModel;
  /** The work of each chunk. */
  readonly scores: readonly number[];
  /** Each rank's chunk ids, ascending. Their counts differ by at most one. */
  readonly buckets: readonly (readonly number[])[];
  /** The rank that holds each chunk. */
  readonly owners: readonly number[];
  /** Each rank's sum of scores. */
  readonly loads: readonly number[];
  /** The largest load over the mean: 1 is perfect. */
  readonly imbalance: number;
  /** No assignment of these chunks has a largest load below this. */
  readonly lowerBound: number;

  readonly #workload: Workload;
  readonly #ranksPerMachine: number;
  #digest?: string;

  static {
    createPlan = (workload, strategy, buckets) => new Plan(workload, strategy, buckets);
  }

  private constructor(workload: Workload, strategy: Strategy, buckets: Buckets) {
    const assignment = assess(workload.scores, buckets);
    this.mask = workload.mask;
    this.length = workload.tiling.length;
    this.ranks = strategy.ranks;
    this.chunkSize = workload.tiling.chunkSize;
    this.solver = strategy.solver;
    this.cost = workload.cost;
    this.scores = workload.scores;
    this.buckets = assignment.buckets;
    this.owners = Object.freeze(ownersOf(buckets));
    this.loads = assignment.loads;
    this.imbalance = assignment.imbalance;
    this.lowerBound = assignment.lowerBound;
    this.#workload = workload;
    this.#ranksPerMachine = strategy.ranksPerMachine;
    Object.freeze(this);
  }

  /** 16 hexadecimal digits that hash the mask, the chunk size and the buckets. Ranks compare it before they trade. */
  get digest(): string {
    const sizes = [this.mask.batch, this.mask.heads, this.length, this.chunkSize];
    this.#digest ??= digestOf([sizes, this.#workload.canonical, ...this.buckets]);
    return this.#digest;
  }

  /** The token that each of a rank's rows is, ascending: what its labels and rotary embedding are indexed by. */
  positions(rank: number): Int32Array {
    return tokensOf(this, this.#bucket('Plan.positions', rank));
  }

  /** The token that each key of a local mask is: every rank's positions, in rank order, as an all-gather leaves them. */
  keyPositions(): Int32Array {
    return tokensOf(this, this.buckets.flat());
  }

  /** The mask of a rank's rows against all keys, in the order of {@link Plan.keyPositions}. It is never `causal`. */
  localMask(rank: number): Mask {
    return localize(this.#workload, this.#bucket('Plan.localMask', rank), this.keyPositions());
  }

  /** The chunks in which a rank sees any key, its own included, ordered by owner and then by id. */
  neededChunks(rank: number): number[] {
    const chunks: number[] = [];
    const runs = needsOfBucket(this.#workload.needs, this.#bucket('Plan.neededChunks', rank));
    forEachChunk(runs, (chunk) => chunks.push(chunk));
    return chunks.sort((a, b) => this.owners[a] - this.owners[b] || a - b);
  }

  /** The local mask without the key chunks that it hides wholly. */
  compactMask(rank: number): CompactMask {
    const bucket = this.#bucket('Plan.compactMask', rank);
    const chunks = this.neededChunks(rank);
    const keyPositions = tokensOf(this, chunks);
    return { mask: localize(this.#workload, bucket, keyPositions), chunks, keyPositions };
  }

  /** What moves, within machines and between them, when each rank fetches only the chunks that it needs. */
  traffic(options: TrafficOptions = {}): Traffic {
    checkOptions('Plan.traffic', options, ['bytesPerKey']);
    const { bytesPerKey = 1 } = options;
    checkInteger('Plan.traffic', 'bytesPerKey', bytesPerKey, 1);
    return trafficOf(this.#workload, this.buckets, this.#ranksPerMachine, bytesPerKey);
  }

  /** The saved form, which `JSON.stringify` uses and `planFromJSON` reads. */
  toJSON(): PlanJson {
    const { ranks, cost, solver, digest, imbalance, lowerBound, loads, scores, buckets } = this;
    return {
      format: 'wgops-plan',
      version: 1,
      ...this.#workload.tiling,
      ranks,
      ranksPerMachine: this.#ranksPerMachine,
      cost,
      solver,
      digest,
      imbalance,
      lowerBound,
      loads,
      scores,
      buckets,
      neededChunks: buckets.map((_, rank) => this.neededChunks(rank)),
    };
  }

  #bucket(operator: string, rank: number): readonly number[] {
    checkInteger(operator, 'rank', rank, 0, this.ranks - 1);
    return this.buckets[rank];
  }
}

const SOLVER_OPTIONS = ['ranks', 'solver', 'tolerance', 'communicationWeight', 'ranksPerMachine'];
const SCORE_OPTIONS = ['chunkSize', 'cost', 'tileRows', 'tileKeys'];

/**
 * Splits a sequence over ranks so that each has the same number of chunks and nearly the same attention work. It needs
 * no GPU, and the same arguments give the same plan on every machine.
 *
 * @param mask - The mask of the whole sequence. It must have as many rows as keys.
 */
export function planBalance(mask: Mask, options: PlanOptions): Plan {
  checkOptions('planBalance', options, [...SOLVER_OPTIONS, ...SCORE_OPTIONS]);
  const strategy = strategyOf('planBalance', options);
  const workload = new Workload('planBalance', mask, strategy.ranks, options);
  return createPlan(workload, strategy, assignWorkload(workload, strategy));
}
