// Beside jax-js, the other library that can train on WebGPU.
import { masks } from '@wgops/flashmask';
import type { Case, Side } from '../harness/case.js';
import { lazy } from '../harness/lazy.js';
import { K } from '../harness/numbers.js';
import { ours } from '../harness/sides.js';
import { LONG_CALLS } from '../harness/timing.js';
import { errorOf, toleranceOf } from './check.js';
import { factsOf } from './sides.js';
import { layerOf, openWorkload, type Results } from './workload.js';

/** jax-js keeps its scores and weights in the inputs' dtype, so it is allowed more than we are. */
const JAX_TOLERANCE = { f16: 2e-2, f32: 1e-4 };

/** Causal, forward plus backward. In f32 our device is a plain one. That of jax-js has all that it asks for. */
export function jaxCases(quick: boolean): Case[] {
  const length = quick ? 128 : 4 * K;
  const mask = lazy(() => masks.causal(length));
  return (['f16', 'f32'] as const).map((dtype) => {
    const layer = { ...layerOf(quick, 16, 64), dtype };
    const wgops = ours(
      async (bench) => {
        const workload = await openWorkload(bench, { ...layer, mask: mask() });
        const step = (): Results => workload.step();
        return { calls: { step }, error: () => errorOf(workload, bench.scope.run(step)) };
      },
      { tolerance: toleranceOf(layer), pace: LONG_CALLS, device: dtype === 'f32' ? 'plain' : 'best' },
    );
    const args = { dtype, length, heads: layer.queryHeads, headSize: layer.headSize };
    const jax: Side = {
      check: async (rig) => ({ error: await rig.apart('jaxAttention.check', args), tolerance: JAX_TOLERANCE[dtype] }),
      time: (rig) => rig.pacer.paced(LONG_CALLS, (pace) => rig.apart('jaxAttention.time', { ...args, pace })),
    };
    return { name: `jax/${dtype}`, facts: () => factsOf({ layer, length, mask }), sides: { wgops, jax } };
  });
}
