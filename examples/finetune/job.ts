// What a run is, before any weight is loaded: its model, its samples and its schedule.
import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { createContext } from '@wgops/core';
import { openSafetensors } from '@wgops/safetensors/node';
import { type Architecture, readArchitecture } from '../llm/architecture.js';
import { Settings } from '../llm/settings.js';
import { ChatTokenizer } from '../llm/tokenizer.js';
import { FINAL_NORM } from '../llm/weights.js';
import { readDataset } from './dataset.js';
import type { Options } from './options.js';
import type { Identity } from './output.js';
import { epochOf, type Order, type Pack, packsOf, shuffled } from './packing.js';
import { type Sample, SampleReader } from './samples.js';
import type { Recipe } from './tuner.js';

const HELD_OUT = { share: 0.05, mostLines: 500 };
const LEARNING_RATES = { SFT: { full: 2e-5, lora: 2e-4 }, DPO: { full: 1e-6, lora: 1e-5 } };

export interface Job {
  readonly folder: string;
  readonly model: Architecture;
  readonly tokenizer: ChatTokenizer;
  readonly recipe: Recipe;
  readonly samples: readonly Sample[];
  readonly heldOut: readonly Pack[];
  readonly order: Order;
  readonly steps: number;
  readonly identity: Identity;
  /** Steps count from 1. */
  learningRateAt(step: number): number;
}

function digestOf(parts: readonly (string | Int32Array | Float32Array)[]): string {
  const hash = createHash('sha256');
  for (const part of parts) hash.update(part);
  return hash.digest('hex').slice(0, 16);
}

/** Stands for all of a model's weights. Any training moves the last norm's, and they are few. */
async function lastNormOf(folder: string): Promise<Float32Array> {
  const [file, host] = [await openSafetensors(folder), await createContext({ backend: 'cpu' })];
  try {
    return await (await file.load(host, FINAL_NORM, { dtype: 'f32' })).read();
  } finally {
    await file.close();
  }
}

export async function readJob(folder: string, data: string, options: Options, replicas: number): Promise<Job> {
  const { tokens, seed, warmup, decay, lora, dtype, clip, weightDecay, beta, recompute } = options;
  const model = readArchitecture(Settings.read(join(folder, 'config.json')));
  // Llama 3.2's template would put in today's date, and a run could then not resume tomorrow. This is 3.1's.
  const tokenizer = new ChatTokenizer(folder, { date_string: '26 Jul 2024' });
  const lastNorm = await lastNormOf(folder);
  const window = Math.min(...model.windows.map((own) => own ?? Number.POSITIVE_INFINITY));
  const { method, lines } = await readDataset(data, new SampleReader(tokenizer, window), tokens);

  const mixed = shuffled(lines, seed);
  const usual = Math.min(HELD_OUT.share * lines.length, HELD_OUT.mostLines);
  const held = Math.floor(options.heldOut === undefined ? usual : options.heldOut * lines.length);
  const samples = mixed.slice(held).flat();
  const order = { tokens, seed, packsPerStep: options.accumulate ?? replicas };
  let { steps = 0 } = options;
  for (let epoch = 0; !options.steps && epoch < options.epochs; epoch++) steps += epochOf(samples, epoch, order).length;
  const { learningRate = LEARNING_RATES[method][lora ? 'lora' : 'full'] } = options;
  return {
    ...{ folder, model, tokenizer, samples, order, steps },
    recipe: { method, dtype, clip, weightDecay, beta, recompute },
    heldOut: packsOf(mixed.slice(0, held).flat(), tokens),
    identity: {
      'the digest of the model': digestOf([JSON.stringify(model), lastNorm]),
      'the digest of the data': digestOf(lines.flat().flatMap((sample) => [sample.tokens, sample.rows])),
      'the number of held-out lines': held,
      ...{ '--lora': lora?.rank ?? 'off', '--lora-alpha': lora?.alpha ?? 'off', '--tokens': tokens, '--seed': seed },
      ...{ '--accumulate': order.packsPerStep, '--learning-rate': learningRate, '--warmup': warmup, '--dtype': dtype },
      ...{
        '--decay': decay ? `over ${steps} steps` : 'off',
        '--clip': clip,
        '--weight-decay': weightDecay,
        '--beta': beta,
      },
    },
    learningRateAt: (step) => {
      if (step <= warmup) return (learningRate * step) / warmup;
      return decay ? (learningRate * (steps + 1 - step)) / (steps - warmup) : learningRate;
    },
  };
}
