// Our side of `cases.ts`. `worker.ts` serves what the peers are compared with.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Context, cast, type FloatDType, mapTensors } from '@wgops/core';
import { saveSafetensors } from '@wgops/safetensors/node';
import type { Pack } from '../../examples/finetune/packing.js';
import { documentOf } from '../../examples/finetune/samples.js';
import { firstState, Tuner } from '../../examples/finetune/tuner.js';
import { generate } from '../../examples/generate/generator.js';
import { type Architecture, readArchitecture } from '../../examples/llm/architecture.js';
import { Decoder } from '../../examples/llm/decoder.js';
import { Settings } from '../../examples/llm/settings.js';
import { randomWeights, type Weights } from '../../examples/llm/weights.js';
import type { DeviceSide } from '../harness/case.js';
import { openContext } from '../harness/devices.js';
import { median } from '../harness/numbers.js';
import type { Pace } from '../harness/timing.js';
import { BATCHES, CHECKED_STEPS, type Job, jobOf, PACE, RECIPE } from './job.js';

interface Model {
  readonly context: Context;
  readonly model: Architecture;
  readonly weights: Weights;
}

/** On a context of its own, since a pool would keep tens of gigabytes from the peers. */
async function withModel<T>(job: Job, dtype: FloatDType, use: (model: Model) => Promise<T>): Promise<T> {
  const context = await openContext('best');
  try {
    const model = readArchitecture(new Settings('the benchmark', job.config));
    const weights = context.scope(() => mapTensors(randomWeights(context, model, 'bf16', 0), (x) => cast(x, dtype)));
    return await use({ context, model, weights });
  } finally {
    context.dispose();
  }
}

/** Gives the function that takes the next step on a batch, and gives its loss. */
function trainerOf(job: Job, { model, weights }: Pick<Model, 'model' | 'weights'>): (batch: number) => Promise<number> {
  const recipe = { ...RECIPE, method: 'SFT', dtype: 'bf16', beta: 0, recompute: false } as const;
  const tuner = new Tuner({ model, recipe, state: firstState(weights) });
  const packs = job.batches().map((batch): Pack => batch.map((ids) => documentOf({ ids, targets: [...ids.keys()] })));
  let step = 0;
  return async (batch) => (await tuner.step([packs[batch]], ++step, RECIPE.learningRate)).loss;
}

async function greedyTokens(job: Job, { model, weights }: Pick<Model, 'model' | 'weights'>): Promise<number[]> {
  const tokens: number[] = [];
  const options = { maxTokens: job.newTokens, temperature: 0, seed: 0 };
  for await (const [token] of generate(new Decoder(model, weights), [job.prompt], options)) tokens.push(token);
  return tokens;
}

/** The median milliseconds of work that waits for its own result. */
async function timeEach(work: () => Promise<unknown>, { warmMs, rounds }: Pace): Promise<number> {
  const once = async (): Promise<number> => {
    const start = performance.now();
    await work();
    return performance.now() - start;
  };
  for (let warmed = 0; warmed < warmMs; ) warmed += await once();
  const times: number[] = [];
  while (times.length < rounds) times.push(await once());
  return median(times);
}

export function save({ quick, folder }: { quick: boolean; folder: string }): Promise<void> {
  const job = jobOf(quick);
  writeFileSync(join(folder, 'config.json'), JSON.stringify(job.config));
  return withModel(job, 'bf16', ({ weights }) => saveSafetensors(folder, weights, { metadata: { format: 'pt' } }));
}

export function firstLosses({ quick }: { quick: boolean }): Promise<number[]> {
  const job = jobOf(quick);
  return withModel(job, 'f32', async (model) => {
    const step = trainerOf(job, model);
    const losses: number[] = [];
    while (losses.length < CHECKED_STEPS) losses.push(await step(0));
    return losses;
  });
}

export function firstTokens({ quick }: { quick: boolean }): Promise<number[]> {
  const job = jobOf(quick);
  return withModel(job, 'bf16', (model) => greedyTokens(job, model));
}

/** It fails unless the loss falls while it is timed. */
export function tuningSide(job: Job): DeviceSide {
  return {
    isOnDevice: true,
    time: (pacer) =>
      withModel(job, 'f32', async (model) => {
        const train = trainerOf(job, model);
        const before = await train(0);
        const cycle = async (): Promise<void> => {
          for (let batch = 0; batch < BATCHES; batch++) await train(batch);
        };
        const step = (await pacer.paced(PACE, (pace) => timeEach(cycle, pace))) / BATCHES;
        const after = await train(0);
        if (!(after < before)) throw new Error(`the first batch's loss went from ${before} to ${after}`);
        return { step, peakBytes: model.context.memory().peakBytes };
      }),
  };
}

export function generatingSide(job: Job): DeviceSide {
  return {
    isOnDevice: true,
    time: (pacer) =>
      withModel(job, 'bf16', async (model) => ({
        token: (await pacer.paced(PACE, (pace) => timeEach(() => greedyTokens(job, model), pace))) / job.newTokens,
      })),
  };
}
