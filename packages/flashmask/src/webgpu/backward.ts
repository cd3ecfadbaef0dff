import type { Context, FloatDType, Tensor } from '@wgops/core';
import { type Kernel, type KernelCall, scaledToGpu } from '@wgops/core/kernel';
import type { BackwardSignature } from '../attention/signatures.js';
import { callOf, launchSweep, type SweepCall } from './launch.js';
import { copyRows, padded, paddedLike } from './padding.js';
import { redoSweep } from './portable/variant.js';
import { measureRanges } from './ranges.js';
import { clearMarks } from './redo.js';
import { rowStats, sinkGradient } from './stats.js';
import { type Pass, ROLES, type SweepConfig } from './sweep/roles.js';
import type { Sweep, Variant } from './variant.js';

/** Tiles of keys that keep an H200 busy. It also bounds the scratch space of a split. */
const TILES_TO_FILL = 256;
/** With fewer queries than this, a split saves less than adding up the parts costs. */
const LEAST_SPLIT_QUERIES = 1024;

/** Where key heads are too few to fill a GPU, the workgroups that share the query heads of each. */
function headSplits(context: Context, { batch, queryHeads, keyHeads, queryLength, layout }: SweepCall): number {
  const wanted = Math.floor(scaledToGpu(context, TILES_TO_FILL) / Math.max(1, batch * keyHeads * layout.key.tiles));
  return queryLength < LEAST_SPLIT_QUERIES ? 1 : Math.max(1, Math.min(wanted, queryHeads / keyHeads));
}

function run(variant: Variant, { context, inputs, outputs, attributes }: KernelCall<BackwardSignature>): void {
  const { plan, sink, lse, dLse } = inputs;
  const { widthUnit, isExact } = variant;
  const [q, k, v, out, dOut] = [inputs.q, inputs.k, inputs.v, inputs.out, inputs.dOut].map((x) => padded(x, widthUnit));
  const outLow = inputs.outLow && padded(inputs.outLow, widthUnit);
  const call = callOf({ q, v }, attributes);
  const { headSize, valueSize, keyHeads, layout, dropout } = call;
  const visits = { plan, layout, keyHeads };
  const ranges = isExact ? undefined : measureRanges(context, visits, { q, k, v });
  const redo = clearMarks(context, call, 'backward');
  const stats = rowStats(context, visits, { out, outLow, dOut, lse, dLse, sink, ranges, redo });

  const splits = { query: 1, key: headSplits(context, call) };
  const wanted = (['dq', 'dk', 'dv'] as const).filter((gradient) => outputs[gradient]);
  const targets: Record<string, Tensor> = {};
  for (const name of wanted) targets[name] = paddedLike(outputs[name] as Tensor, widthUnit, splits[ROLES[name].side]);
  const bindings = { q, k, v, dOut, plan, sink, stats, ranges, redo, ...targets };
  const launch = (pass: Pass, sweepOf: (config: SweepConfig) => Sweep): void => {
    const { side, sums } = ROLES[pass];
    const results = Object.fromEntries(sums.map(({ result }) => [result, targets[result].dtype]));
    const [dtype, hasDropout, hasSink] = [q.dtype as FloatDType, dropout !== undefined, pass === 'stats' && !!sink];
    const sweep = sweepOf({ pass, dtype, results, headSize, valueSize, hasDropout, hasSink });
    launchSweep(context, call, sweep, bindings, splits[side]);
  };
  const launchWanted = (keyPasses: readonly Pass[], sweepOf: (config: SweepConfig) => Sweep): void => {
    const passes = outputs.dk && outputs.dv ? [...wanted.slice(0, -2), ...keyPasses] : wanted;
    for (const pass of passes) launch(pass, sweepOf);
  };
  launch('stats', redoSweep);
  launchWanted(variant.keyPasses(call), (config) => variant.sweep(context, config, false));
  if (!isExact) launchWanted(['dkv'], redoSweep);

  if (outputs.dSink) sinkGradient(context, stats, outputs.dSink);
  for (const name of wanted) copyRows(context, targets[name], outputs[name] as Tensor);
}

export function webgpuBackward(variant: Variant): Kernel<BackwardSignature> {
  const { name, dtypes, obstacle } = variant;
  return { backend: 'wgsl', dtypes, variant: name, obstacle, run: (call) => run(variant, call) };
}
