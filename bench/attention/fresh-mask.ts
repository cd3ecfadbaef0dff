// Training on short packed documents: each step has a new mask, and pays for planning it.
import { type Mask, masks, prepareMask } from '@wgops/flashmask';
import type { Case } from '../harness/case.js';
import { lazy } from '../harness/lazy.js';
import { K, range } from '../harness/numbers.js';
import { ours, pytorch } from '../harness/sides.js';
import type { Pace } from '../harness/timing.js';
import { errorOf, toleranceOf } from './check.js';
import { drawsOf } from './families.js';
import { factsOf } from './sides.js';
import { layerOf, openWorkload, type Results } from './workload.js';

const BATCH = 4;
const [SHORTEST, LONGEST] = [64, 512];
/** Both sides go round the documents of this many steps. Neither keeps anything from one step to the next. */
const STEPS = 64;
/** The host has a part in a step, so it is given time to reach the speed of a long run. */
const PACE: Pace = { warmMs: 400, roundMs: 100, rounds: 5 };

/** Uniform lengths, the last of which is cut to fit. */
function documentsOf(length: number, seed: number): number[] {
  const draw = drawsOf(seed);
  const lengths: number[] = [];
  for (let left = length; left > 0; left -= lengths[lengths.length - 1]) {
    lengths.push(Math.min(draw(SHORTEST, LONGEST), left));
  }
  return lengths;
}

/** Forward plus backward, from the documents' lengths on the host. */
export function freshMaskCases(quick: boolean): Case[] {
  const length = quick ? 512 : 8 * K;
  const layer = { ...layerOf(quick, 16), batch: BATCH };
  const tolerance = toleranceOf(layer);
  const steps = lazy(() =>
    range(STEPS).map((step) => range(BATCH).map((item) => documentsOf(length, BATCH * step + item))),
  );
  const maskAt = (step: number): Mask =>
    masks.batch(steps()[step % STEPS].map((lengths) => masks.causalDocument(lengths)));

  const wgops = ours(
    async (bench) => {
      const { context, scope } = bench;
      const workload = await openWorkload(bench, { ...layer, mask: maskAt(0) });
      let taken = 0;
      const step = (): Results => workload.step(prepareMask(maskAt(taken++), { context }));
      const planned = scope.run(() => prepareMask(maskAt(0), { context }));
      return {
        calls: { step, planned: () => workload.step(planned) },
        error: () => errorOf(workload, scope.run(step)),
      };
    },
    { tolerance, pace: PACE },
  );
  const args = (): object => ({ shape: [BATCH, layer.queryHeads, length, layer.headSize], steps: steps() });
  return [
    {
      name: 'fresh-mask',
      facts: () => factsOf({ layer, length, mask: lazy(() => maskAt(0)) }),
      sides: { wgops, flex: pytorch('fresh_mask', args, { tolerance, pace: PACE }) },
    },
  ];
}
