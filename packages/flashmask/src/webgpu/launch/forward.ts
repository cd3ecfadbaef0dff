// The forward's launches: the mainloop, the redo of any marked rows, and under split-KV the combine.
import type { Context, FloatDType, Tensor } from '@wgops/core';
import { type Kernel, type KernelCall, scaledToGpu, scratch } from '@wgops/core/kernel';
import type { ForwardSignature } from '../../attention/signatures.js';
import { TILE } from '../../plan/layout.js';
import { combineSplits } from '../combine.js';
import type { PassConfig } from '../common/passes.js';
import { decodeKernel } from '../decode/kernel.js';
import { MOST_ROWS } from '../decode/tiling.js';
import { measureMagnitudes } from '../magnitudes.js';
import { usesMagnitudes } from '../matrix/accuracy.js';
import { redoKernel } from '../portable/variant.js';
import { clearMarks } from '../redo.js';
import type { AttentionKernel, Variant } from '../variant.js';
import { type AttentionCall, callOf, groupsPerSplit, launch, packedHeadsOf } from './grid.js';
import { copyRows, padded, paddedLike } from './padding.js';

/** An H200 runs about this many of a kernel's threads at once. */
const THREADS_AT_ONCE = 2 ** 15;

/**
 * Split-KV: keys are split until the GPU is filled `fills` times, unless that leaves a split fewer than `tiles` tiles. Filling it
 * once is worth even short splits. Doing so again only evens out the last wave, and costs each workgroup's start.
 */
const SPLITTINGS = [
  { fills: 1, tiles: 2 },
  { fills: 4, tiles: 16 },
];

/** Whether a call has far fewer queries than keys. Only those are split, so self-attention never compiles the combine. */
function isDecoding({ queryLength, keyLength }: AttentionCall): boolean {
  return keyLength >= 4 * Math.max(queryLength, TILE);
}

function splitsOf(context: Context, call: AttentionCall, kernel: AttentionKernel): number {
  if (!isDecoding(call)) return 1;
  const toFill = scaledToGpu(context, THREADS_AT_ONCE) / (groupsPerSplit(call, kernel) * kernel.tile.threads);
  const counts = SPLITTINGS.map(({ fills, tiles }) => Math.min(fills * toFill, call.layout.key.tiles / tiles));
  return Math.floor(Math.max(1, ...counts));
}

/** What a call needs of a variant. */
interface Method extends Pick<Variant, 'widthUnit' | 'isExact'> {
  kernel(config: PassConfig): AttentionKernel;
}

/**
 * With few rows to a key head, a call mostly waits for memory, and every variant takes the decoding kernel. Past half
 * of that kernel's rows its arithmetic shows, and tensor cores win unless they must measure their operands first.
 */
function methodOf(variant: Variant, context: Context, call: AttentionCall, dtype: FloatDType): Method {
  const { widthUnit, isExact } = variant;
  const rows = call.queryLength * packedHeadsOf(call, 'query');
  const hasFewRows = isDecoding(call) && rows <= MOST_ROWS;
  if (hasFewRows && !(rows > MOST_ROWS / 2 && !isExact && dtype === 'f16')) {
    return { widthUnit: 4, isExact: true, kernel: (config) => decodeKernel(config, rows) };
  }
  return { widthUnit, isExact, kernel: (config) => variant.kernel(context, config, hasFewRows) };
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
  const config: PassConfig = { pass: 'forward', dtype, results, headSize, valueSize, hasDropout, hasSink };
  const kernel = method.kernel(config);
  const splits = splitsOf(context, call, kernel);
  const isMeasured = !method.isExact && usesMagnitudes(config);
  const magnitudes = isMeasured ? measureMagnitudes(context, { plan, layout, keyHeads }, { q, k, v }) : undefined;
  const redo = method.isExact ? undefined : clearMarks(context, call, 'forward');
  const attend = (out: Tensor, lse: Tensor): void => {
    const bindings = { q, k, v, plan, sink, magnitudes, redo, out, outLow, lse };
    launch(context, call, kernel, bindings, splits);
    if (redo) launch(context, call, redoKernel(config), bindings, splits);
  };
  if (splits === 1) {
    attend(out, lse);
  } else {
    const accumulators = scratch(context, [lse.size, splits, valueSize], 'f32');
    const maxAndSum = scratch(context, [lse.size, splits, 2], 'f32');
    attend(accumulators, maxAndSum);
    combineSplits(context, { accumulators, maxAndSum }, { out, outLow, lse, sink });
  }
  copyRows(context, out, outputs.out);
  if (outLow) copyRows(context, outLow, outputs.outLow as Tensor);
}

export function webgpuForward(variant: Variant): Kernel<ForwardSignature> {
  const { name, dtypes, obstacle } = variant;
  return { backend: 'wgsl', dtypes, variant: name, obstacle, run: (call) => run(variant, call) };
}
