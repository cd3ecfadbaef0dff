import type { Context } from '../../../context.js';
import { sizeOf } from '../../../shape.js';
import type { Tensor } from '../../../tensor.js';
import { scanOnCpu } from './cpu.js';
import { scanOnGpu } from './wgsl.js';

/** Options of `prefixSum`. */
export interface PrefixSumOptions {
  /** The axis of `x` to sum along, from 0. By default `x` is summed as if it were flat. */
  readonly axis?: number;
  /** Leaves each element out of its own sum. */
  readonly exclusive?: boolean;
  /** Sums from the far end. */
  readonly reverse?: boolean;
}

/**
 * For kernels: writes the running sums of `x` to `out`, which has as many elements. Floats are added in
 * f32 or better, in a fixed order, and rounded once. Integers wrap, and a bool counts as 0 or 1 into i32 or u32.
 */
export function prefixSum(context: Context, x: Tensor, out: Tensor, options: PrefixSumOptions = {}): void {
  if (x.size === 0) return;
  const { axis, exclusive = false, reverse = false } = options;
  const length = axis === undefined ? x.size : (x.shape[axis] ?? 1);
  const inner = axis === undefined ? 1 : sizeOf(x.shape.slice(axis + 1));
  const scan = { outer: x.size / (length * inner), length, inner, exclusive, reverse };
  if (context.backend === 'cpu') scanOnCpu(x, out, scan);
  else scanOnGpu(context, x, out, scan);
}
