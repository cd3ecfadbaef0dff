import { WgopsError } from '@wgops/core';
import { argumentError } from '@wgops/core/internal';
import type { Mask } from '@wgops/mask';
import { type Solver, strategyOf } from './assign.js';
import { isPartition } from './chunks.js';
import { createPlan, type Plan } from './plan.js';
import type { CostModel } from './scores.js';
import type { Assignment } from './solvers/loads.js';
import { Workload } from './workload.js';

/** A plan as it is saved: enough for a trainer in any language to shard its tokens and exchange its keys. */
export interface PlanJson extends Assignment {
  /** Tells a plan from other JSON. */
  readonly format: 'wgops-plan';
  /** The version of this layout. */
  readonly version: 1;
  /** The number of tokens. */
  readonly length: number;
  /** Tokens in a chunk. Chunk `c` starts at token `c * chunkSize`; the last may be short. */
  readonly chunkSize: number;
  /** Query rows in a scored tile. */
  readonly tileRows: number;
  /** Keys in a scored tile. */
  readonly tileKeys: number;
  /** The number of ranks. */
  readonly ranks: number;
  /** How many consecutive ranks share a machine. */
  readonly ranksPerMachine: number;
  /** What the scores and loads count. */
  readonly cost: CostModel;
  /** The solver that made the plan. */
  readonly solver: Solver;
  /** The hash of the mask, the chunk size and the buckets. */
  readonly digest: string;
  /** The work of each chunk. */
  readonly scores: readonly number[];
  /** For each rank, the chunks in which it sees any key, ordered by owner and then by id. */
  readonly neededChunks: readonly (readonly number[])[];
}

const OPERATOR = 'planFromJSON';
const REQUIRED = ['ranks', 'ranksPerMachine', 'solver', 'chunkSize', 'cost', 'tileRows', 'tileKeys', 'digest'] as const;

function parse(text: string): PlanJson {
  try {
    return JSON.parse(text.trimStart());
  } catch (cause) {
    throw new WgopsError('INVALID_FORMAT', OPERATOR, `the plan is not JSON: ${(cause as Error).message}`, { cause });
  }
}

/**
 * Restores a saved plan without solving again.
 *
 * @param json - The JSON text, or the parsed value.
 * @param mask - The mask that was planned. A saved plan holds only its digest, and refuses any other mask.
 *
 * @example
 * ```ts
 * const mask = masks.causal(4096);
 * const saved = JSON.stringify(planBalance(mask, { ranks: 4 }));
 * console.log(planFromJSON(saved, mask).loads.length); // 4
 * ```
 */
export function planFromJSON(json: string | PlanJson, mask: Mask): Plan {
  const saved = typeof json === 'string' ? parse(json) : json;
  if (saved?.format !== 'wgops-plan') {
    throw argumentError('INVALID_FORMAT', OPERATOR, 'format', '"wgops-plan"', saved?.format);
  }
  if (saved.version !== 1) throw argumentError('INVALID_FORMAT', OPERATOR, 'version', '1', saved.version);
  const missing = REQUIRED.find((field) => saved[field] === undefined);
  if (missing) throw new WgopsError('INVALID_FORMAT', OPERATOR, `${missing} is missing`);

  const { ranks, solver, ranksPerMachine, buckets } = saved;
  const strategy = strategyOf(OPERATOR, { ranks, solver, ranksPerMachine });
  const workload = new Workload(OPERATOR, mask, ranks, saved);
  if (mask.keyLength !== saved.length) {
    throw argumentError('INVALID_SHAPE', OPERATOR, 'mask.keyLength', `the plan's ${saved.length}`, mask.keyLength);
  }
  const chunks = workload.scores.length;
  if (!isPartition(buckets, chunks) || buckets.length !== ranks) {
    const detail = `buckets must be ${ranks} ascending lists that hold each of the ${chunks} chunks once`;
    throw new WgopsError('INVALID_FORMAT', OPERATOR, detail);
  }
  const plan = createPlan(workload, strategy, buckets);
  if (plan.digest === saved.digest) return plan;
  const detail = 'the digest does not match: the plan was made for another mask, or its buckets were changed';
  throw new WgopsError('INVALID_ARGUMENT', OPERATOR, detail);
}
