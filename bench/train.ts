// A whole training step of examples/train, beside the same model in PyTorch and in jax-js.
import { extname } from 'node:path';
import { tensorsOf } from '@wgops/core';
import type { Batch } from '../examples/train/batches.js';
import { type Config, SIZES } from '../examples/train/config.js';
import { Trainer } from '../examples/train/trainer.js';
import { startWorker, type Worker } from './python.js';
import { fail, figure, print } from './report.js';
import { type Pace, type Rig, timeCalls } from './timing.js';
import { type JaxRun, startJax } from './train/jax.js';
import { benchBatches, CHECKED_STEPS } from './train/job.js';
import { trainTwin } from './train/twin.js';

/** Relative to the loss, f16's rounding. */
const TOLERANCE = 2 ** -11;
/** Without the document mask the model is another, for the few tokens that follow a boundary. */
const CAUSAL_TOLERANCE = 0.01;

const PACE: Pace = { warmMs: 1000, roundMs: 120, rounds: 5 };
/** JavaScript's compiler needs many steps to reach the speed of a long run. */
const OUR_PACE: Pace = { ...PACE, warmMs: 3000 };
const SMOKE: Pace = { warmMs: 0, roundMs: 0, rounds: 1 };
/** The peers start and compile at the same time as we do. */
const LIMITS = { twinStartMs: 20_000, jaxCompileMs: 16_000, jaxStepsMs: 5000 };
const SMOKE_LIMITS = { twinStartMs: 120_000, jaxCompileMs: 120_000, jaxStepsMs: 60_000 };
/** Beside this file, as a source or as a bundle. */
const JAX_SCRIPT = new URL(`train-jax${extname(import.meta.url)}`, import.meta.url);

/** One library's run. */
interface Side {
  readonly name: string;
  readonly losses: readonly number[];
  readonly ms: number;
  readonly tolerance?: number;
}

/** A side that has compiled, and can be timed once it has the GPU to itself. */
type Ready = () => Promise<Side>;

async function readyOurs(
  rig: Rig,
  trainer: Trainer,
  batches: readonly Batch[],
  nextBatch: () => Batch,
): Promise<Ready> {
  const lossOn = async (batch: Batch): Promise<number> => {
    const loss = trainer.step(batch);
    return (await loss.read().finally(() => loss.dispose()))[0];
  };
  const losses: number[] = [];
  for (const batch of batches) losses.push(await lossOn(batch));
  return async () => {
    const ms = await timeCalls(rig, () => trainer.step(nextBatch()), OUR_PACE);
    const last = await lossOn(batches[0]);
    if (!(last < losses[0])) fail('wgops', `the first batch's loss went from ${losses[0]} to ${last}`);
    return { name: 'wgops', losses, ms };
  };
}

async function readyTwins({ quick }: Rig, worker: Worker, config: Config, batches: readonly Batch[]): Promise<Ready[]> {
  const [device, { twinStartMs: limitMs }] = quick ? (['cpu', SMOKE_LIMITS] as const) : (['cuda', LIMITS] as const);
  const twin = await trainTwin(worker, config, batches, { device, masks: ['document', 'causal'], limitMs });
  if ('absent' in twin) {
    console.log(`PyTorch was not timed: ${twin.absent}.`);
    return [];
  }
  console.log(`Beside ${twin.description}: eager, not compiled, with SDPA and fused AdamW.`);
  const sides = [
    { name: 'PyTorch, dense document mask' },
    { name: 'PyTorch, causal mask only', tolerance: CAUSAL_TOLERANCE },
  ];
  return sides.map((side, run) => async () => {
    const { ms } = await worker.ask<{ ms: number }>({ run, ...(quick ? SMOKE : PACE) }, limitMs);
    return { ...side, losses: twin.runs[run].losses, ms };
  });
}

/** A peer that fails is reported, and the others go on. */
function orNone<T>(name: string, work: Promise<T[]>): Promise<T[]> {
  return work.catch((error) => {
    fail(name, error);
    return [];
  });
}

async function timeJax(jax: JaxRun, limitMs: number): Promise<Side[]> {
  const steps = await jax.finish(limitMs);
  const times = steps.slice(1).map(({ ms }) => ms);
  if (times.length === 0) {
    console.log(`jax-js was not timed: it reached its time limit after ${steps.length} steps.`);
    return [];
  }
  // Its steps are few and long, so it gets its best.
  return [{ name: 'jax-js, jit, fixed loss scale', losses: steps.map(({ loss }) => loss), ms: Math.min(...times) }];
}

function report(title: string, tokens: number, sides: readonly Side[]): void {
  const [ours] = sides;
  const rows = sides.map(({ name, losses, ms, tolerance = TOLERANCE }) => {
    const difference = Math.max(...losses.map((loss, at) => Math.abs(loss / ours.losses[at] - 1)));
    if (!(difference <= tolerance)) fail(name, `its losses are ${losses}, and ours ${ours.losses}`);
    return {
      library: name,
      'ms a step': figure(ms),
      'tokens/s': figure((1000 * tokens) / ms),
      'ours / theirs': figure(ms / ours.ms),
      'first losses': `${losses[0].toFixed(3)} to ${losses.at(-1)?.toFixed(3)} in ${losses.length} steps`,
      'off ours by': difference.toExponential(1),
    };
  });
  print(title, rows);
}

export async function benchTrain(rig: Rig): Promise<void> {
  const config: Config = rig.quick ? { ...SIZES.tiny, layers: 1, dtype: 'f16' } : SIZES.gpu;
  const limits = rig.quick ? SMOKE_LIMITS : LIMITS;
  const nextBatch = await benchBatches(config);
  const batches = Array.from({ length: CHECKED_STEPS }, nextBatch);
  const jax = startJax(JAX_SCRIPT, config, limits.jaxCompileMs);
  const worker = startWorker('train');
  const scope = rig.context.createScope();
  try {
    const twins = orNone('PyTorch', readyTwins(rig, worker, config, batches));
    const trainer = scope.run(() => new Trainer(rig.context, config));
    const ready = [await readyOurs(rig, trainer, batches, nextBatch), ...(await twins)];
    await jax.compiled;
    const sides: Side[] = [];
    for (const time of ready) sides.push(await time());
    sides.push(...(await orNone('jax-js', timeJax(jax, limits.jaxStepsMs))));

    const millions = tensorsOf(trainer.weights).reduce((sum, { size }) => sum + size, 0) / 1e6;
    const title = `A step in mixed precision: ${figure(millions)}M parameters, ${config.windows} × ${config.window} tokens`;
    report(title, config.windows * config.window, sides);
  } finally {
    jax.stop();
    worker.stop();
    scope.dispose();
  }
}
