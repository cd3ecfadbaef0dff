// One long sequence of causal documents: its speed, its scratch memory, and the time to plan its mask.
import type { Context, Tensor } from '@wgops/core';
import { prepareMask } from '@wgops/flashmask';
import { check, errorCell } from './check.js';
import { type Family, familiesAt, maskOf } from './families.js';
import { figure, K, M, median, print } from './report.js';
import { type Rig, timeRound } from './timing.js';
import { DIRECTIONS, describeLayer, layerOf, teraflops, timeDirections, withWorkload } from './workload.js';

const PLANS = 9;

const bytesOf = (tensors: readonly (Tensor | undefined)[]): number =>
  tensors.reduce((sum, tensor) => sum + (tensor?.byteLength ?? 0), 0);

/** The results of `work`, and the most memory that it held beyond them and what was live before. */
function withScratch<T extends object>(context: Context, work: () => T): [results: T, scratchBytes: number] {
  context.resetPeakMemory();
  const before = context.memory().liveBytes;
  const results = work();
  return [results, context.memory().peakBytes - before - bytesOf(Object.values(results))];
}

/** From the mask on the host to its tile lists on the device, wait included. Each is new, so none is in the cache. */
async function planningMs(context: Context, family: Family): Promise<number> {
  const fresh = Array.from({ length: PLANS }, (_, at) => maskOf(family, 1, 1 + at));
  const samples: number[] = [];
  for (const mask of fresh) samples.push(await timeRound(context, () => prepareMask(mask, { context })));
  return median(samples);
}

/** Measures both directions at a length whose score matrices no GPU could hold. */
export async function benchLong(rig: Rig): Promise<void> {
  const { context } = rig;
  const length = rig.quick ? 2 * K : 128 * K;
  const family = familiesAt(length).causalDocument;
  const spec = { ...layerOf(rig, 8), mask: maskOf(family, 1) };
  await withWorkload(rig, spec, async (workload) => {
    // These are the first calls with this mask, so its plan counts as scratch.
    const [result, forward] = withScratch(context, () => workload.hold(workload.forward));
    const [gradients, backward] = withScratch(context, () => workload.hold(() => workload.backward(result)));
    const scratch = { forward, backward };
    const { q, k, v, dOut } = workload.inputs;
    const inputs = { forward: bytesOf([q, k, v]), backward: bytesOf([q, k, v, dOut]) };
    const times = await timeDirections(rig, workload);
    const planning = await planningMs(context, family);
    const accuracy = await check('long', workload, { ...result, ...gradients });

    const rows = DIRECTIONS.map((direction) => ({
      direction,
      ms: figure(times[direction]),
      'TFLOP/s': figure(teraflops(spec, times, direction)),
      'scratch, MiB': figure(scratch[direction] / M),
      'inputs, MiB': figure(inputs[direction] / M),
    }));
    const fits = DIRECTIONS.every((direction) => scratch[direction] <= inputs[direction]);
    const targets = { 'both directions run, with scratch no larger than their inputs': accuracy.passed && fits };
    print(`Causal documents: ${describeLayer(spec)}, S = ${length}`, rows, rig.quick ? {} : targets);
    console.log(`\nThe error is ${errorCell(accuracy)}. Planning such a mask takes ${figure(planning)} ms.`);
  });
}
