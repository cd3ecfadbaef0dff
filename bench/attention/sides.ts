// What the cases of attention share: their facts, our side, and PyTorch's.

import type { Mask } from '@wgops/flashmask';
import type { DeviceSide, Side } from '../harness/case.js';
import type { DeviceKind } from '../harness/devices.js';
import type { Facts } from '../harness/results.js';
import { type Job, ours, pytorch } from '../harness/sides.js';
import { LONG_CALLS, SHORT_CALLS } from '../harness/timing.js';
import { errorOf, toleranceOf } from './check.js';
import type { Predicate } from './families.js';
import { type Layer, openWorkload } from './workload.js';

/** A case whose mask is built when it is first needed. */
export interface Setting {
  readonly layer: Layer;
  readonly length: number;
  mask(): Mask;
  /** Has no backward pass, and calls too short for Python to launch one by one. */
  readonly isDecoding?: boolean;
}

/** `visible` counts the elements of one head's scores, over the batch. */
export function factsOf({ layer: { batch, queryHeads, keyHeads, headSize, dtype }, mask }: Setting): Facts {
  const { queryLength, keyLength } = mask();
  const visible = (mask().countVisible() * batch) / mask().batch;
  return { dtype, batch, queryLength, keyLength, queryHeads, keyHeads, headSize, visible };
}

/** Times each direction by itself. */
export function ourAttention({ layer, mask, isDecoding }: Setting, device?: DeviceKind): DeviceSide {
  return ours(
    async (bench): Promise<Job> => {
      const workload = await openWorkload(bench, { ...layer, mask: mask(), isDecoding });
      const result = bench.scope.run(() => workload.forward());
      const forward = (): unknown => workload.forward();
      if (isDecoding) return { calls: { forward }, error: () => errorOf(workload, result) };
      const backward = (): ReturnType<typeof workload.backward> => workload.backward(result);
      const error = (): Promise<number> => errorOf(workload, { ...result, ...bench.scope.run(backward) });
      return { calls: { forward, backward }, error };
    },
    { tolerance: toleranceOf(layer), pace: isDecoding ? SHORT_CALLS : LONG_CALLS, device },
  );
}

/**
 * One of PyTorch's kernels. `flex` is compiled FlexAttention, and `autotuned` is that with `max-autotune`. The others are
 * `scaled_dot_product_attention`: `cudnn` and `flash` take only the full and the causal mask, and `dense` has any mask as
 * a matrix.
 */
export function theirAttention(
  kernel: 'flex' | 'autotuned' | 'cudnn' | 'flash' | 'dense',
  setting: Setting,
  predicate: Predicate,
): Side {
  const { layer, length, mask, isDecoding = false } = setting;
  const { batch, queryHeads, keyHeads, headSize, dtype, softcap, slopes } = layer;
  const args = (): object => {
    const { buffer, byteOffset, byteLength } = mask().canonical();
    return {
      ...{ kernel, predicate, dtype, isDecoding, tolerance: toleranceOf(layer) },
      mods: { softcap, slopes },
      queries: [batch, queryHeads, mask().queryLength, headSize],
      keys: [batch, keyHeads, length, headSize],
      hidden: Buffer.from(buffer, byteOffset, byteLength).toString('base64'),
    };
  };
  // Masks with one predicate share a compilation of FlexAttention. The other kernels come compiled.
  const group = JSON.stringify(
    ['flex', 'autotuned'].includes(kernel) ? [kernel, predicate, layer, length] : [kernel, length],
  );
  return pytorch('attention', args, {
    tolerance: toleranceOf(layer),
    pace: isDecoding ? SHORT_CALLS : LONG_CALLS,
    group,
  });
}
