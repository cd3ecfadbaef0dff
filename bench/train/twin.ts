// Gives PyTorch's twin, bench/peers/train.py, the weights and batches of one of our runs.
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Batch } from '../../examples/train/batches.js';
import { type Config, learningRateAt, RECIPE } from '../../examples/train/config.js';
import { initialWeights } from '../../examples/train/weights.js';
import type { Worker } from '../python.js';

const LIMIT_MS = 60_000;

export interface TwinOptions {
  readonly device: 'cpu' | 'cuda';
  /** False leaves the mask plainly causal, which lets PyTorch use its fastest attention. */
  readonly documents: boolean;
}

export interface TwinRun {
  readonly description: string;
  readonly losses: number[];
  /** Of the averaged weights at the end, on the first batch. */
  readonly averageLoss: number;
}

/** Has the twin take one step on each batch. */
export async function trainTwin(
  worker: Worker,
  config: Config,
  batches: readonly Batch[],
  options: TwinOptions,
): Promise<TwinRun | { readonly absent: string }> {
  const arrays: Float32Array[] = [];
  let end = 0;
  const weights = initialWeights(config, (values, shape) => {
    arrays.push(values);
    end += values.length;
    return { offset: end - values.length, shape };
  });
  const folder = await mkdtemp(join(tmpdir(), 'wgops-'));
  try {
    const file = join(folder, 'weights');
    await writeFile(file, arrays);
    const request = {
      ...{ ...options, file, weights, config, recipe: RECIPE },
      batches: batches.map(({ tokens, positions, labels }) => [tokens, positions, labels].map((row) => [...row])),
      rates: batches.map((_, at) => learningRateAt(at + 1, config)),
    };
    return await worker.ask(request, LIMIT_MS);
  } finally {
    await rm(folder, { recursive: true });
  }
}
