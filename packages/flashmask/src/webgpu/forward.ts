import type { FloatDType } from '@wgops/core';
import { type Kernel, type KernelCall, scratch } from '@wgops/core/kernel';
import { dimensionsOf, type ForwardSignature } from '../attention/signatures.js';
import { TILE } from '../plan/layout.js';
import { decodeSweep } from './decode/sweep.js';
import { MOST_ROWS } from './decode/tiling.js';
import { foldOf, launchSweep, ownerGroups, type SweepCall } from './launch.js';
import { mergeSplits } from './merge.js';
import { copyRows, padded, paddedLike } from './padding.js';
import { measureRanges } from './ranges.js';
import type { Sweep, Variant } from './variant.js';

/** WebGPU does not say how large a GPU is. This many threads fill the largest, and cost a small one little. */
const THREADS_TO_FILL = 2 ** 17;
/** Fewer tiles than this are not worth a workgroup's start and its share of the merge. */
const TILES_PER_SPLIT = 2;

/** Whether a call has far fewer queries than keys. Only those are split, so self-attention never compiles the merge. */
function isDecoding({ queryLength, keyLength }: SweepCall): boolean {
  return keyLength >= 4 * Math.max(queryLength, TILE);
}

function splitsOf(call: SweepCall, sweep: Sweep): number {
  if (!isDecoding(call)) return 1;
  const wanted = THREADS_TO_FILL / (ownerGroups(call, 'query', sweep) * sweep.source.threads);
  return Math.max(1, Math.floor(Math.min(wanted, call.layout.key.tiles / TILES_PER_SPLIT)));
}

/** How a call multiplies. With few rows to a key head it only waits for memory, and every variant decodes alike. */
function methodOf(variant: Variant, call: SweepCall): Pick<Variant, 'widthUnit' | 'needsRanges' | 'sweep'> {
  const rows = call.queryLength * foldOf(call, 'query');
  if (!isDecoding(call) || rows > MOST_ROWS) return variant;
  return { widthUnit: 4, needsRanges: false, sweep: (_context, config) => decodeSweep(config, rows) };
}

function run(variant: Variant, { context, inputs, outputs, attributes }: KernelCall<ForwardSignature>): void {
  const { lse } = outputs;
  if (lse.size === 0) return;
  const { plan, sink } = inputs;
  const method = methodOf(variant, { ...dimensionsOf(inputs), ...attributes });
  const [q, k, v] = [inputs.q, inputs.k, inputs.v].map((x) => padded(x, method.widthUnit));
  const out = paddedLike(outputs.out, method.widthUnit);
  const call = { ...dimensionsOf({ q, v }), ...attributes };
  const { headSize, valueSize, keyHeads, layout, dropout } = call;
  const dtype = q.dtype as FloatDType;
  const options = { hasDropout: dropout !== undefined, hasSink: sink !== undefined };
  const sweep = method.sweep(context, { pass: 'forward', dtype, results: {}, headSize, valueSize, ...options }, false);
  const ranges =
    method.needsRanges && dtype === 'bf16'
      ? measureRanges(context, { plan, layout, keyHeads }, { q, k, v })
      : undefined;
  const splits = splitsOf(call, sweep);
  if (splits === 1) {
    launchSweep(context, call, 'query', sweep, { q, k, v, plan, sink, ranges, out, lse });
  } else {
    const sums = scratch(context, [lse.size, splits, valueSize], 'f32');
    const scales = scratch(context, [lse.size, splits, 2], 'f32');
    launchSweep(context, call, 'query', sweep, { q, k, v, plan, sink, ranges, out: sums, lse: scales }, splits);
    mergeSplits(context, { sums, scales }, { out, lse, sink });
  }
  copyRows(context, out, outputs.out);
}

export function webgpuForward(variant: Variant): Kernel<ForwardSignature> {
  const { name, dtypes, obstacle } = variant;
  return { backend: 'webgpu', dtypes, variant: name, obstacle, run: (call) => run(variant, call) };
}
