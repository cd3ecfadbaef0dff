// The form that the operators' cases share: one call of ours, beside the same in PyTorch.
import type { FloatDType } from '@wgops/core';
import type { DeviceSide, Side } from '../harness/case.js';
import type { Bench } from '../harness/devices.js';
import type { Figures } from '../harness/results.js';
import { ours, pytorch } from '../harness/sides.js';

/** PyTorch's results are checked whole, and it rounds between the kernels of one call. */
const PEER_TOLERANCE = { f32: 1e-4, f16: 2e-3, bf16: 2e-2 };

/** One call, with its inputs on the device. */
export interface Call {
  run(): unknown;
  /** The relative error of a sample of what it gives. */
  error(): Promise<number>;
  /** `bytes` is what an ideal kernel would read and write. */
  readonly figures?: Figures;
}

export function ourCall(open: (bench: Bench) => Promise<Call>, tolerance: number): DeviceSide {
  return ours(
    async (bench) => {
      const { run, error, figures } = await open(bench);
      return { calls: { call: run }, error, figures };
    },
    { tolerance },
  );
}

/** `prepare(draw, **args)` of `peers/MODULE.py`. */
export function theirCall(module: string, dtype: FloatDType, args: object): Side {
  return pytorch(module, () => args, { tolerance: PEER_TOLERANCE[dtype], group: 'operators' });
}
