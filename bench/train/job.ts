import { ownMarkdown, readDocuments } from '../../examples/start/text.js';
import { type Batch, batchesOf } from '../../examples/train/batches.js';
import type { Config } from '../../examples/train/config.js';

/** Every side takes this many steps from the same weights and batches, and their losses are compared. */
export const CHECKED_STEPS = 8;

/** The batches of `npm run train`. Like the peers, the Markdown is found from the repository's root. */
export async function benchBatches(config: Config): Promise<() => Batch> {
  return batchesOf(await readDocuments(ownMarkdown('.')), config);
}
