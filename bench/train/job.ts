import { ownMarkdown, readDocuments } from '../../examples/start/text.js';
import { type Batch, batchesOf } from '../../examples/train/batches.js';
import type { Config } from '../../examples/train/config.js';
import type { Pace } from '../harness/timing.js';
import { ROOT } from '../root.js';

const CHECKED_STEPS = 8;

export const PACE: Pace = { warmMs: 500, roundMs: 120, rounds: 5 };

/** The batches of `npm run train`. */
export async function benchBatches(config: Config): Promise<() => Batch> {
  return batchesOf(await readDocuments(ownMarkdown(ROOT)), config);
}

/** Every side takes its first steps on these, from the same weights, and their losses are compared. */
export async function checkedBatches(config: Config): Promise<Batch[]> {
  return Array.from({ length: CHECKED_STEPS }, await benchBatches(config));
}
