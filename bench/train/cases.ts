// A whole training step of examples/train, beside the same model in PyTorch and in jax-js.
import { tensorsOf } from '@wgops/core';
import type { Batch } from '../../examples/train/batches.js';
import { type Config, SIZES } from '../../examples/train/config.js';
import { Trainer } from '../../examples/train/trainer.js';
import type { Accuracy, Case, Side } from '../harness/case.js';
import { sum } from '../harness/numbers.js';
import type { Figures } from '../harness/results.js';
import type { Rig } from '../harness/rig.js';
import { type Pace, timeCalls } from '../harness/timing.js';
import { benchBatches, checkedBatches } from './job.js';
import { type TwinMask, trainTwin } from './twin.js';

/** Relative to the loss, f16's rounding. */
const TOLERANCE = 2 ** -11;
/** Without the document mask the model is another, for the few tokens that follow a boundary. */
const CAUSAL_TOLERANCE = 0.01;

const PACE: Pace = { warmMs: 500, roundMs: 120, rounds: 5 };
/** JavaScript's compiler needs many steps to reach the speed of a long run. */
const OUR_PACE: Pace = { ...PACE, warmMs: 3000 };

async function lossOn(trainer: Trainer, batch: Batch): Promise<number> {
  const loss = trainer.step(batch);
  return (await loss.read().finally(() => loss.dispose()))[0];
}

async function firstLosses(rig: Rig, config: Config): Promise<number[]> {
  return rig.onDevice('best', async ({ context, scope }) => {
    const trainer = scope.run(() => new Trainer(context, config));
    const losses: number[] = [];
    for (const batch of await checkedBatches(config)) losses.push(await lossOn(trainer, batch));
    return losses;
  });
}

/** Its check is that the loss falls, and that the peers' first losses are the same. */
function ourSide(config: Config): Side {
  return {
    time: (rig) =>
      rig.onDevice('best', async ({ context, scope }) => {
        const trainer = scope.run(() => new Trainer(context, config));
        const nextBatch = await benchBatches(config);
        const first = nextBatch();
        const before = await lossOn(trainer, first);
        const step = await rig.paced(OUR_PACE, (pace) => timeCalls(context, () => trainer.step(nextBatch()), pace));
        const after = await lossOn(trainer, first);
        if (!(after < before)) throw new Error(`the first batch's loss went from ${before} to ${after}`);
        return { step, parameters: sum(tensorsOf(trainer.weights).map(({ size }) => size)) };
      }),
  };
}

export function trainCases(quick: boolean): Case[] {
  const config: Config = quick ? { ...SIZES.tiny, layers: 1, dtype: 'f16' } : SIZES.gpu;
  let ourLosses: Promise<number[]> | undefined;
  const compare = async (rig: Rig, theirLosses: Promise<number[]>, tolerance: number): Promise<Accuracy> => {
    ourLosses ??= firstLosses(rig, config);
    const [ours, theirs] = await Promise.all([ourLosses, theirLosses]);
    return { error: Math.max(...theirs.map((loss, at) => Math.abs(loss / ours[at] - 1))), tolerance };
  };
  const twin = (mask: TwinMask, tolerance: number): Side => ({
    check(rig): Promise<Accuracy> {
      const run = rig.inPython('train', async (child, device) =>
        trainTwin(child, config, await checkedBatches(config), { device, mask }),
      );
      return compare(
        rig,
        run.then(({ losses }) => losses),
        tolerance,
      );
    },
    time: (rig) =>
      rig.inPython('train', (child) => rig.paced(PACE, (pace) => child.call<Figures>('train.measure', { mask, pace }))),
  });
  const jax: Side = {
    check: (rig) =>
      compare(
        rig,
        rig.inNode('jaxTrain', (child) => child.call('jaxTrain.start', config)),
        TOLERANCE,
      ),
    time: (rig) => rig.inNode('jaxTrain', (child) => child.call('jaxTrain.time')),
  };
  const sides = {
    wgops: ourSide(config),
    pytorch: twin('document', TOLERANCE),
    pytorchCausal: twin('causal', CAUSAL_TOLERANCE),
    jax,
  };
  return [{ name: 'train', facts: () => ({ windows: config.windows, window: config.window }), sides }];
}
