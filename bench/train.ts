// A whole training step of examples/train, beside the same model in PyTorch and in jax-js.
import { extname } from 'node:path';
import { tensorsOf } from '@wgops/core';
import { ownMarkdown, readDocuments } from '../examples/start/text.js';
import { type Batch, batchesOf } from '../examples/train/batches.js';
import { type Config, SIZES } from '../examples/train/config.js';
import { Trainer } from '../examples/train/trainer.js';
import { startWorker, type Worker } from './python.js';
import { fail, figure, median, print } from './report.js';
import { type Pace, type Rig, timeCalls } from './timing.js';
import { type JaxRun, startJax } from './train/jax.js';
import { trainTwin } from './train/twin.js';

/** Every side takes this many steps from the same weights and batches, and their losses are compared. */
const CHECKED_STEPS = 8;
/** Ten units in the last place of an f16, relative to the loss. A wrong gradient moves it by far more in those steps. */
const TOLERANCE = 10 * 2 ** -11;

const PACE: Pace = { warmMs: 1000, roundMs: 150, rounds: 5 };
const SMOKE: Pace = { warmMs: 0, roundMs: 0, rounds: 1 };
const JAX_LIMITS = { compileMs: 14_000, stepsMs: 4500 };
const JAX_SMOKE_LIMITS = { compileMs: 120_000, stepsMs: 60_000 };
/** Beside this file, as a source or as a bundle. */
const JAX_SCRIPT = new URL(`train-jax${extname(import.meta.url)}`, import.meta.url);

/** One library's run. */
interface Side {
  readonly name: string;
  readonly losses: readonly number[];
  readonly ms: number;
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
    const ms = await timeCalls(rig, () => trainer.step(nextBatch()), PACE);
    const last = await lossOn(batches[0]);
    if (!(last < losses[0])) fail('wgops', `the first batch's loss went from ${losses[0]} to ${last}`);
    return { name: 'wgops', losses, ms };
  };
}

async function readyTwins({ quick }: Rig, worker: Worker, config: Config, batches: readonly Batch[]): Promise<Ready[]> {
  const ready: Ready[] = [];
  for (const [run, documents] of [true, false].entries()) {
    const twin = await trainTwin(worker, config, batches, { device: quick ? 'cpu' : 'cuda', documents });
    if ('absent' in twin) {
      console.log(`PyTorch was not timed: ${twin.absent}.`);
      return [];
    }
    if (documents) console.log(`Beside ${twin.description}: eager, not compiled, with SDPA and fused AdamW.`);
    ready.push(async () => {
      const { ms } = await worker.ask<{ ms: number }>({ run, ...(quick ? SMOKE : PACE) }, 60_000);
      return { name: `PyTorch, ${documents ? 'dense document mask' : 'causal mask only'}`, losses: twin.losses, ms };
    });
  }
  return ready;
}

async function timeJax(jax: JaxRun, limitMs: number): Promise<Side[]> {
  const steps = await jax.finish(limitMs);
  const times = steps.slice(1).map(({ ms }) => ms);
  if (times.length === 0) {
    console.log(`jax-js was not timed: it reached its time limit after ${steps.length} steps.`);
    return [];
  }
  return [{ name: 'jax-js, jit, fixed loss scale', losses: steps.map(({ loss }) => loss), ms: median(times) }];
}

function report(title: string, tokens: number, sides: readonly Side[]): void {
  const [ours] = sides;
  const rows = sides.map(({ name, losses, ms }) => {
    const difference = Math.max(...losses.map((loss, at) => Math.abs(loss / ours.losses[at] - 1)));
    if (!(difference <= TOLERANCE)) fail(name, `its losses are ${losses}, and ours ${ours.losses}`);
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
  const limits = rig.quick ? JAX_SMOKE_LIMITS : JAX_LIMITS;
  const nextBatch = batchesOf(await readDocuments(ownMarkdown('.')), config);
  const batches = Array.from({ length: CHECKED_STEPS }, nextBatch);
  const jax = startJax(JAX_SCRIPT, { config, batches }, limits.compileMs);
  const worker = startWorker('train');
  const scope = rig.context.createScope();
  try {
    const trainer = scope.run(() => new Trainer(rig.context, config));
    const [twins, ours] = await Promise.all([
      readyTwins(rig, worker, config, batches),
      readyOurs(rig, trainer, batches, nextBatch),
      jax.compiled,
    ]);
    const sides: Side[] = [];
    for (const time of [ours, ...twins]) sides.push(await time());
    await timeJax(jax, limits.stepsMs).then(
      (timed) => sides.push(...timed),
      (error) => fail('jax-js', error),
    );

    const millions = tensorsOf(trainer.weights).reduce((sum, { size }) => sum + size, 0) / 1e6;
    const title = `A step in mixed precision: ${figure(millions)}M parameters, ${config.windows} × ${config.window} tokens`;
    report(title, config.windows * config.window, sides);
  } finally {
    jax.stop();
    worker.stop();
    scope.dispose();
  }
}
