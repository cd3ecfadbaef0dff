// Our side of `cases.ts`.
import { tensorsOf } from '@wgops/core';
import { backendOf } from '@wgops/core/kernel';
import type { CudaBackend } from '@wgops/cuda';
import type { Batch } from '../../examples/train/batches.js';
import type { Config } from '../../examples/train/config.js';
import { Trainer } from '../../examples/train/trainer.js';
import type { DeviceSide } from '../harness/case.js';
import { onDevice } from '../harness/devices.js';
import { sum } from '../harness/numbers.js';
import type { Figures } from '../harness/results.js';
import { type Pace, timeCalls } from '../harness/timing.js';
import { benchBatches, checkedBatches, PACE } from './job.js';

/** JavaScript's compiler needs many steps to reach the speed of a long run. */
const OUR_PACE: Pace = { ...PACE, warmMs: 3000 };

async function lossOn(trainer: Trainer, batch: Batch): Promise<number> {
  const loss = trainer.step(batch);
  return (await loss.read().finally(() => loss.dispose()))[0];
}

/** What the peers' losses are compared with. `worker.ts` serves it. */
export function firstLosses(config: Config): Promise<number[]> {
  return onDevice('best', async ({ context, scope }) => {
    const trainer = scope.run(() => new Trainer(context, config));
    const losses: number[] = [];
    for (const batch of await checkedBatches(config)) losses.push(await lossOn(trainer, batch));
    return losses;
  });
}

/** On CUDA: a new trainer's first step, with the making of its weights, and how it came by its kernels. */
export function firstStep(config: Config): Promise<Figures> {
  return onDevice('best', async ({ context, scope }) => {
    const [batch] = await checkedBatches(config);
    const start = performance.now();
    const loss = await lossOn(
      scope.run(() => new Trainer(context, config)),
      batch,
    );
    await context.sync();
    return { loss, step: performance.now() - start, ...backendOf<CudaBackend>(context).compilations };
  });
}

/** It fails unless the loss falls while it is timed. */
export function ourSide(config: Config): DeviceSide {
  return {
    isOnDevice: true,
    time: (pacer) =>
      onDevice('best', async ({ context, scope }) => {
        const trainer = scope.run(() => new Trainer(context, config));
        const nextBatch = await benchBatches(config);
        const first = nextBatch();
        const before = await lossOn(trainer, first);
        const step = await pacer.paced(OUR_PACE, (pace) => timeCalls(context, () => trainer.step(nextBatch()), pace));
        const after = await lossOn(trainer, first);
        if (!(after < before)) throw new Error(`the first batch's loss went from ${before} to ${after}`);
        return { step, parameters: sum(tensorsOf(trainer.weights).map(({ size }) => size)) };
      }),
  };
}
