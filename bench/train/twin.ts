// Gives PyTorch's twin, bench/peers/train.py, the weights and batches of one of our runs.
import { appendFileSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Batch } from '../../examples/train/batches.js';
import { type Config, learningRateAt, RECIPE } from '../../examples/train/config.js';
import { initialWeights } from '../../examples/train/weights.js';
import type { Worker } from '../python.js';

/** A plainly causal mask lets a token see other documents, and PyTorch use its fastest attention. */
export type TwinMask = 'document' | 'causal';

export interface TwinOptions {
  readonly device: 'cpu' | 'cuda';
  /** The twin makes one run for each. */
  readonly masks: readonly TwinMask[];
  readonly limitMs: number;
}

export interface TwinRun {
  readonly losses: number[];
  /** Of the averaged weights at the end, on the first batch. */
  readonly averageLoss: number;
}

export type TwinAnswer = { readonly description: string; readonly runs: TwinRun[] } | { readonly absent: string };

/** Has the twin take a step on each batch. The job goes by files, so it starts even while this thread is busy. */
export async function trainTwin(
  worker: Worker,
  config: Config,
  batches: readonly Batch[],
  { device, masks, limitMs }: TwinOptions,
): Promise<TwinAnswer> {
  const folder = mkdtempSync(join(tmpdir(), 'wgops-'));
  try {
    let end = 0;
    const weights = initialWeights(config, (values, shape) => {
      appendFileSync(join(folder, 'weights'), new Uint8Array(values.buffer));
      end += values.length;
      return { offset: end - values.length, shape };
    });
    const job = {
      weights,
      config,
      recipe: RECIPE,
      batches: batches.map(({ tokens, positions, labels }) => [tokens, positions, labels].map((row) => [...row])),
      rates: batches.map((_, at) => learningRateAt(at + 1, config)),
    };
    writeFileSync(join(folder, 'job.json'), JSON.stringify(job));
    return await worker.ask({ folder, device, masks }, limitMs);
  } finally {
    rmSync(folder, { recursive: true });
  }
}
