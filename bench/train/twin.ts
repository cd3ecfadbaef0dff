// Gives PyTorch's twin, bench/peers/train.py, the weights and batches of one of our runs.
import { appendFileSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Batch } from '../../examples/train/batches.js';
import { type Config, learningRateAt, RECIPE } from '../../examples/train/config.js';
import { initialWeights } from '../../examples/train/weights.js';
import type { Child } from '../harness/child.js';

/** A plainly causal mask lets a token see other documents, and PyTorch use its fastest attention. */
export type TwinMask = 'document' | 'causal';

export interface TwinOptions {
  readonly device: 'cpu' | 'cuda';
  readonly mask: TwinMask;
}

export interface TwinRun {
  readonly losses: number[];
  /** Of the averaged weights at the end, on the first batch. */
  readonly averageLoss: number;
}

/** Has the twin take a step on each batch. The weights go by a file. */
export async function trainTwin(
  python: Child,
  config: Config,
  batches: readonly Batch[],
  options: TwinOptions,
): Promise<TwinRun> {
  const folder = mkdtempSync(join(tmpdir(), 'wgops-'));
  const path = join(folder, 'weights');
  try {
    let end = 0;
    const weights = initialWeights(config, (values, shape) => {
      appendFileSync(path, new Uint8Array(values.buffer));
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
    return await python.call('train.start', { ...options, ...job, path });
  } finally {
    rmSync(folder, { recursive: true });
  }
}
