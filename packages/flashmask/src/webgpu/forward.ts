import type { Context, FloatDType, Tensor } from '@wgops/core';
import { type Kernel, type KernelCall, scaledToGpu, scratch } from '@wgops/core/kernel';
import type { ForwardSignature } from '../attention/signatures.js';
import { TILE } from '../plan/layout.js';
import { decodeSweep } from './decode/sweep.js';
import { MOST_ROWS } from './decode/tiling.js';
import { callOf, foldOf, launchSweep, ownerGroups, type SweepCall } from './launch.js';
import { usesRanges } from './matrix/accuracy.js';
import { mergeSplits } from './merge.js';
import { copyRows, padded, paddedLike } from './padding.js';
import { redoSweep } from './portable/variant.js';
import { measureRanges } from './ranges.js';
import { clearMarks } from './redo.js';
import type { SweepConfig } from './sweep/roles.js';
import type { Sweep, Variant } from './variant.js';

/** An H200 runs about this many of a sweep's threads at once. */
const THREADS_AT_ONCE = 2 ** 15;

/**
 * Keys are split until the GPU is filled `fills` times, unless that leaves a split fewer than `tiles` tiles. Filling it
 * once is worth even short splits. Doing so again only evens out the end, and costs each workgroup's start.
 */
const SPLITTINGS = [
  { fills: 1, tiles: 2 },
  { fills: 4, tiles: 16 },
];

/** Whether a call has far fewer queries than keys. Only those are split, so self-attention never compiles the merge. */
function isDecoding({ queryLength, keyLength }: SweepCall): boolean {
  return keyLength >= 4 * Math.max(queryLength, TILE);
}

function splitsOf(context: Context, call: SweepCall, sweep: Sweep): number {
  if (!isDecoding(call)) return 1;
  const toFill = scaledToGpu(context, THREADS_AT_ONCE) / (ownerGroups(call, sweep) * sweep.tile.threads);
  const counts = SPLITTINGS.map(({ fills, tiles }) => Math.min(fills * toFill, call.layout.key.tiles / tiles));
  return Math.floor(Math.max(1, ...counts));
}

/** What a call needs of a variant. */
interface Method extends Pick<Variant, 'widthUnit' | 'isExact'> {
  sweep(config: SweepConfig): Sweep;
}

/**
 * With few rows to a key head, a call mostly waits for memory, and every variant takes the decoding kernel. Past half
 * of that kernel's rows its arithmetic shows, and matrix units win unless they must measure their operands first.
 */
function methodOf(variant: Variant, context: Context, call: SweepCall, dtype: FloatDType): Method {
  const { widthUnit, isExact } = variant;
  const rows = call.queryLength * foldOf(call, 'query');
  const hasFewRows = isDecoding(call) && rows <= MOST_ROWS;
  if (hasFewRows && !(rows > MOST_ROWS / 2 && !isExact && dtype === 'f16')) {
    return { widthUnit: 4, isExact: true, sweep: (config) => decodeSweep(config, rows) };
  }
  return { widthUnit, isExact, sweep: (config) => variant.sweep(context, config, hasFewRows) };
}

function run(variant: Variant, { context, inputs, outputs, attributes }: KernelCall<ForwardSignature>): void {
  const { lse } = outputs;
  if (lse.size === 0) return;
  const { plan, sink } = inputs;
  const dtype = inputs.q.dtype as FloatDType;
  const method = methodOf(variant, context, callOf(inputs, attributes), dtype);
  const [q, k, v] = [inputs.q, inputs.k, inputs.v].map((x) => padded(x, method.widthUnit));
  const out = paddedLike(outputs.out, method.widthUnit);
  const outLow = outputs.outLow && paddedLike(outputs.outLow, method.widthUnit);
  const call = callOf({ q, v }, attributes);
  const { headSize, valueSize, keyHeads, layout } = call;
  const [results, hasDropout, hasSink] = [outLow ? { outLow: dtype } : {}, call.dropout !== undefined, !!sink];
  const config: SweepConfig = { pass: 'forward', dtype, results, headSize, valueSize, hasDropout, hasSink };
  const sweep = method.sweep(config);
  const splits = splitsOf(context, call, sweep);
  const isMeasured = !method.isExact && usesRanges(config);
  const ranges = isMeasured ? measureRanges(context, { plan, layout, keyHeads }, { q, k, v }) : undefined;
  const redo = method.isExact ? undefined : clearMarks(context, call, 'forward');
  const attend = (out: Tensor, lse: Tensor): void => {
    const bindings = { q, k, v, plan, sink, ranges, redo, out, outLow, lse };
    launchSweep(context, call, sweep, bindings, splits);
    if (redo) launchSweep(context, call, redoSweep(config), bindings, splits);
  };
  if (splits === 1) {
    attend(out, lse);
  } else {
    const sums = scratch(context, [lse.size, splits, valueSize], 'f32');
    const scales = scratch(context, [lse.size, splits, 2], 'f32');
    attend(sums, scales);
    mergeSplits(context, { sums, scales }, { out, outLow, lse, sink });
  }
  copyRows(context, out, outputs.out);
  if (outLow) copyRows(context, outLow, outputs.outLow as Tensor);
}

export function webgpuForward(variant: Variant): Kernel<ForwardSignature> {
  const { name, dtypes, obstacle } = variant;
  return { backend: 'wgsl', dtypes, variant: name, obstacle, run: (call) => run(variant, call) };
}
