// A whole training step of examples/train, beside the same model in PyTorch and in jax-js.
import { type Config, SIZES } from '../../examples/train/config.js';
import type { Accuracy, Case, Side } from '../harness/case.js';
import { callInNewProcess } from '../harness/child.js';
import { withEmptyCache } from '../harness/disk-cache.js';
import type { Figures } from '../harness/results.js';
import type { Rig } from '../harness/rig.js';
import { checkedBatches, PACE } from './job.js';
import { ourSide } from './ours.js';
import { type TwinMask, trainTwin } from './twin.js';

/** Relative to the loss, f16's rounding. */
const TOLERANCE = 2 ** -11;
/** Without the document mask the model is another, for the few tokens that follow a boundary. */
const CAUSAL_TOLERANCE = 0.01;

/** The first step of a process that finds no cubins on disk, and then of one that finds the first one's. */
function firstSteps(config: Config): Promise<Figures> {
  return withEmptyCache(async (env) => {
    const cold = await callInNewProcess<Figures>(env, 'train.firstStep', config);
    const warm = await callInNewProcess<Figures>(env, 'train.firstStep', config);
    if (warm.loss !== cold.loss) throw new Error(`the two processes' losses are ${cold.loss} and ${warm.loss}`);
    return {
      ...{ coldStep: cold.step, coldCompiled: cold.compiled, coldCached: cold.cached },
      ...{ warmStep: warm.step, warmCompiled: warm.compiled, warmCached: warm.cached },
    };
  });
}

export function trainCases(quick: boolean): Case[] {
  const config: Config = quick ? { ...SIZES.tiny, layers: 1, dtype: 'f16' } : SIZES.gpu;
  let ourLosses: Promise<number[]> | undefined;
  const compare = async (rig: Rig, theirLosses: Promise<number[]>, tolerance: number): Promise<Accuracy> => {
    ourLosses ??= rig.onDevice(rig.backends[0], 'train', 'train.firstLosses', config);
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
      rig.inPython('train', (child) =>
        rig.pacer.paced(PACE, (pace) => child.call<Figures>('train.measure', { mask, pace })),
      ),
  });
  const jax: Side = {
    check: (rig) => compare(rig, rig.apart('jaxTrain.start', config), TOLERANCE),
    time: (rig) => rig.apart('jaxTrain.time'),
  };
  const sides = {
    wgops: ourSide(config),
    pytorch: twin('document', TOLERANCE),
    pytorchCausal: twin('causal', CAUSAL_TOLERANCE),
    jax,
  };
  const facts: Case['facts'] = () => ({ windows: config.windows, window: config.window });
  return [
    { name: 'train', facts, sides },
    { name: 'first-step', facts, sides: { cuda: { backend: 'cuda', time: () => firstSteps(config) } } },
  ];
}
