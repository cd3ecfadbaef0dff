import type { FloatDType, Tensor } from '@wgops/core';
import type { Kernel, KernelCall } from '@wgops/core/kernel';
import type { BackwardSignature } from '../attention/signatures.js';
import { callOf, launchSweep, type SweepCall } from './launch.js';
import { copyRows, padded, paddedLike } from './padding.js';
import { measureRanges } from './ranges.js';
import { rowStats, sinkGradient } from './stats.js';
import { type Pass, ROLES } from './sweep/roles.js';
import type { Variant } from './variant.js';

/** Tiles of keys that keep the largest GPU busy. It also bounds the scratch space of a split. */
const TILES_TO_FILL = 256;
/** With fewer queries than this, a split saves less than adding up the parts costs. */
const LEAST_SPLIT_QUERIES = 1024;

/** Where key heads are too few to fill a GPU, the workgroups that share the query heads of each. */
function headSplits({ batch, queryHeads, keyHeads, queryLength, layout }: SweepCall): number {
  const wanted = Math.floor(TILES_TO_FILL / Math.max(1, batch * keyHeads * layout.key.tiles));
  return queryLength < LEAST_SPLIT_QUERIES ? 1 : Math.max(1, Math.min(wanted, queryHeads / keyHeads));
}

function run(variant: Variant, { context, inputs, outputs, attributes }: KernelCall<BackwardSignature>): void {
  const { plan, sink, lse, dLse } = inputs;
  const [q, k, v, out, dOut] = [inputs.q, inputs.k, inputs.v, inputs.out, inputs.dOut].map((x) =>
    padded(x, variant.widthUnit),
  );
  const call = callOf({ q, v }, attributes);
  const { headSize, valueSize, keyHeads, layout, dropout } = call;
  const visits = { plan, layout, keyHeads };
  const dtype = q.dtype as FloatDType;
  // f16 operands are used as they are, and only the bound on ds needs the range of one.
  const ranges = variant.needsRanges
    ? measureRanges(context, visits, dtype === 'bf16' ? { q, k, v } : { v })
    : undefined;
  const stats = rowStats(context, visits, { out, dOut, lse, dLse, ranges });
  if (outputs.dSink) sinkGradient(context, { sink, lse, stats, dSink: outputs.dSink });

  const wanted = (['dk', 'dv'] as const).filter((gradient) => outputs[gradient]);
  const keyPasses = wanted.length === 2 ? variant.keyPasses(call) : wanted;
  const passes: Pass[] = outputs.dq ? ['dq', ...keyPasses] : [...keyPasses];
  for (const pass of passes) {
    const { side, sums } = ROLES[pass];
    const splits = side === 'key' ? headSplits(call) : 1;
    const targets = sums.map(
      ({ result }) => [result, paddedLike(outputs[result as 'dq'] as Tensor, variant.widthUnit, splits)] as const,
    );
    const results = Object.fromEntries(targets.map(([result, target]) => [result, target.dtype]));
    const config = { pass, dtype, results, headSize, valueSize, hasDropout: dropout !== undefined, hasSink: false };
    const bindings = { q, k, v, dOut, plan, stats, ranges, ...Object.fromEntries(targets) };
    launchSweep(context, call, side, variant.sweep(context, config, false), bindings, splits);
    for (const [result, target] of targets) copyRows(context, target, outputs[result as 'dq'] as Tensor);
  }
}

export function webgpuBackward(variant: Variant): Kernel<BackwardSignature> {
  const { name, dtypes, obstacle } = variant;
  return { backend: 'webgpu', dtypes, variant: name, obstacle, run: (call) => run(variant, call) };
}
