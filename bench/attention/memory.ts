// One long sequence of causal documents: its scratch memory, and the time to plan its mask.
import type { Tensor } from '@wgops/core';
import { type Mask, prepareMask } from '@wgops/flashmask';
import type { Case } from '../harness/case.js';
import type { Bench } from '../harness/devices.js';
import { lazy } from '../harness/lazy.js';
import { K, median, range, sum } from '../harness/numbers.js';
import { ours } from '../harness/sides.js';
import { timeRound } from '../harness/timing.js';
import { errorOf, toleranceOf } from './check.js';
import { familiesAt, maskOf } from './families.js';
import { factsOf } from './sides.js';
import { layerOf, openWorkload } from './workload.js';

const PLANS = 9;

const bytesOf = (tensors: readonly (Tensor | undefined)[]): number =>
  sum(tensors.map((tensor) => tensor?.byteLength ?? 0));

/** The results of `work`, and the most memory that it held beyond them and what was live before. */
function withScratch<T extends object>({ context, scope }: Bench, work: () => T): [results: T, scratchBytes: number] {
  context.resetPeakMemory();
  const before = context.memory().liveBytes;
  const results = scope.run(work);
  return [results, context.memory().peakBytes - before - bytesOf(Object.values(results))];
}

/** From each mask on the host to its tile lists on the device, wait included. */
async function planningMs({ context }: Bench, fresh: readonly Mask[]): Promise<number> {
  await context.sync();
  const samples: number[] = [];
  for (const mask of fresh) samples.push((await timeRound(context, () => prepareMask(mask, { context }))).wall);
  return median(samples);
}

export function memoryCases(quick: boolean): Case[] {
  const length = quick ? 2 * K : 128 * K;
  const layer = layerOf(quick, 8);
  const maskAt = (seed: number): Mask => maskOf(familiesAt(length).causalDocument, 1, seed);
  const wgops = ours(
    async (bench) => {
      const workload = await openWorkload(bench, { ...layer, mask: maskAt(0) });
      // These are the first calls with this mask, so its plan counts as scratch.
      const [result, forwardScratch] = withScratch(bench, () => workload.forward());
      const [gradients, backwardScratch] = withScratch(bench, () => workload.backward(result));
      const { q, k, v, dOut } = workload.inputs;
      const [forwardInputs, backwardInputs] = [bytesOf([q, k, v]), bytesOf([q, k, v, dOut])];
      const planning = await planningMs(
        bench,
        range(PLANS).map((at) => maskAt(1 + at)),
      );
      return {
        calls: {},
        figures: { forwardScratch, backwardScratch, forwardInputs, backwardInputs, planning },
        error: () => errorOf(workload, { ...result, ...gradients }),
      };
    },
    { tolerance: toleranceOf(layer) },
  );
  return [{ name: 'memory', facts: () => factsOf({ layer, length, mask: lazy(() => maskAt(0)) }), sides: { wgops } }];
}
