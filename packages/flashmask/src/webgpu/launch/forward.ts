// The forward's launches: the mainloop, the redo of any marked rows, and under split-KV the combine.
import type { Context, FloatDType, Tensor } from '@wgops/core';
import { backendOf, type Kernel, type KernelCall, memoryOf, scaledToGpu, scratch } from '@wgops/core/kernel';
import type { ForwardSignature } from '../../attention/signatures.js';
import { combineSplits } from '../combine.js';
import { isWide, type PassConfig } from '../common/passes.js';
import { decodeKernel } from '../decode/kernel.js';
import { redoKernel } from '../portable/variant.js';
import { clearMarks } from '../redo.js';
import type { AttentionKernel, Variant } from '../variant.js';
import { type AttentionCall, callOf, groupsPerSplit, hasFewRows, isDecoding, launch, packedHeadsOf } from './grid.js';
import { copyRows, padded, paddedLike } from './padding.js';

/** An H200 runs about this many of a kernel's threads at once. */
const THREADS_AT_ONCE = 2 ** 15;

/**
 * Split-KV: keys are split until the GPU is filled `fills` times, unless that leaves a split fewer than `tiles` tiles.
 * Filling it once is worth even short splits. More only evens out the last wave, and costs each workgroup's start.
 */
const SPLITTINGS = [
  { fills: 1, tiles: 2 },
  { fills: 4, tiles: 16 },
];

/** The host never learns a cache's live length. Splitting as for this many tiles keeps its capacity out of the time. */
const ASSUMED_TILES = 256;

function splitsOf(context: Context, call: AttentionCall, kernel: AttentionKernel): number {
  if (!isDecoding(call)) return 1;
  const toFill = scaledToGpu(context, THREADS_AT_ONCE) / (groupsPerSplit(call, kernel) * kernel.tile.threads);
  const keyTiles = call.layout.extras?.lengths ? ASSUMED_TILES : call.layout.key.tiles;
  const counts = SPLITTINGS.map(({ fills, tiles }) => Math.min(fills * toFill, keyTiles / tiles));
  return Math.floor(Math.max(1, ...counts));
}

/** What a call needs of a variant. */
type Method = Pick<Variant, 'widthUnit' | 'isExact' | 'measure' | 'kernel'>;

function methodOf(variant: Variant, call: AttentionCall, dtype: FloatDType): Method {
  if (isWide(call)) return variant.whenWide ?? variant;
  const rows = call.queryLength * packedHeadsOf(call, 'query');
  if (!hasFewRows(call) || variant.beatsDecoding(rows, dtype)) return variant;
  return { widthUnit: 4, isExact: true, kernel: (_context, config) => decodeKernel(config, rows) };
}

function run(variant: Variant, { context, inputs, outputs, attributes }: KernelCall<ForwardSignature>): void {
  const { lse, logSum } = outputs;
  if (lse.size === 0) return;
  const { plan, sink, bias } = inputs;
  const dtype = inputs.q.dtype as FloatDType;
  const method = methodOf(variant, callOf(inputs, attributes), dtype);
  const [q, k, v] = [inputs.q, inputs.k, inputs.v].map((x) => padded(x, method.widthUnit));
  const out = paddedLike(outputs.out, method.widthUnit);
  const outLow = outputs.outLow && paddedLike(outputs.outLow, method.widthUnit);
  const call = callOf({ q, v, bias }, attributes);
  const { headSize, valueSize, keyHeads, layout, mods } = call;
  const isPaged = !!layout.extras?.pages;
  const results = outLow ? { outLow: dtype } : logSum ? ({ out: 'f32', logSum: 'f32' } as const) : {};
  const [hasDropout, hasSink] = [call.dropout !== undefined, !!sink];
  const config: PassConfig = {
    pass: 'forward',
    dtype,
    results,
    headSize,
    valueSize,
    hasDropout,
    hasSink,
    mods,
    isPaged,
  };
  const kernel = method.kernel(context, config, call);
  const splits = splitsOf(context, call, kernel);
  const magnitudes = method.measure?.(context, { plan, layout, keyHeads }, { q, k, v }, true);
  const redo = method.isExact ? undefined : clearMarks(context, call, 'forward');
  // CUDA's kernels store a whole lse, and leave the rows where that is large to the exact one.
  if (logSum) backendOf(context).zero(memoryOf(logSum), logSum.byteLength);
  const attend = (out: Tensor, lse: Tensor): void => {
    const bindings = { q, k, v, plan, sink, bias, magnitudes, redo, out, outLow, lse, logSum };
    launch(context, call, kernel, bindings, splits);
    if (redo) launch(context, call, redoKernel(config), bindings, splits);
  };
  if (splits === 1) {
    attend(out, lse);
  } else {
    const accumulators = scratch(context, [lse.size, splits, valueSize], 'f32');
    const maxAndSum = scratch(context, [lse.size, splits, 2], 'f32');
    attend(accumulators, maxAndSum);
    combineSplits(context, { accumulators, maxAndSum }, { out, outLow, lse, logSum, sink });
  }
  copyRows(context, out, outputs.out);
  if (outLow) copyRows(context, outLow, outputs.outLow as Tensor);
}

export function forwardOf(variant: Variant): Kernel<ForwardSignature> {
  const { name, backend, dtypes, obstacle } = variant;
  return { backend, dtypes, variant: name, obstacle, run: (call) => run(variant, call) };
}
