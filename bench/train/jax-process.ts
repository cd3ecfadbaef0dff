// jax-js's side of `cases.ts`, which `worker.ts` serves.
import '../harness/jax.js';
import type { Config } from '../../examples/train/config.js';
import type { Figures } from '../harness/results.js';
import { startJaxRun } from './jax-model.js';
import { benchBatches } from './job.js';

/** Its steps are long, so it takes few. */
const STEPS = 3;

let step: (() => Promise<number>) | undefined;

/** Compiles, and gives the first losses. */
export async function start(config: Config): Promise<number[]> {
  const [nextBatch, takeStep] = [await benchBatches(config), startJaxRun(config)];
  step = () => takeStep(nextBatch());
  const losses: number[] = [];
  while (losses.length < STEPS) losses.push(await step());
  return losses;
}

/** The best of some more steps. */
export async function time(): Promise<Figures> {
  if (!step) throw new Error('the process has ended since the check');
  const times: number[] = [];
  while (times.length < STEPS) {
    const before = performance.now();
    await step();
    times.push(performance.now() - before);
  }
  return { step: Math.min(...times) };
}
