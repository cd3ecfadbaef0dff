// The backward's launches: a preprocess, dQ, dK and dV, the redo of any marked rows, and the sink's and the bias's gradients.
import type { Context, FloatDType, Tensor } from '@wgops/core';
import { type Kernel, type KernelCall, scaledToGpu } from '@wgops/core/kernel';
import { type BackwardSignature, dimensionsOf } from '../../attention/signatures.js';
import { biasGradient } from '../bias-gradient.js';
import { GEMMS, isWide, type Pass, type PassConfig } from '../common/passes.js';
import { narrowToPart } from '../part.js';
import { portableVariant, redoKernel } from '../portable/variant.js';
import { preprocess, sinkGradient } from '../preprocess.js';
import { clearMarks } from '../redo.js';
import type { AttentionKernel, Variant } from '../variant.js';
import { type AttentionCall, callOf, launch } from './grid.js';
import { copyRows, padded, paddedLike } from './padding.js';

/** Tiles of keys that keep an H200 busy. It also bounds the scratch space of a split. */
const TILES_TO_FILL = 256;
/** With fewer queries than this, a split saves less than adding up the parts costs. */
const LEAST_SPLIT_QUERIES = 1024;

/** Where key heads are too few to fill a GPU, the workgroups among which each one's query heads are split. */
function headSplits(context: Context, { batch, queryHeads, keyHeads, queryLength, layout }: AttentionCall): number {
  const wanted = Math.floor(scaledToGpu(context, TILES_TO_FILL) / Math.max(1, batch * keyHeads * layout.key.tiles));
  return queryLength < LEAST_SPLIT_QUERIES ? 1 : Math.max(1, Math.min(wanted, queryHeads / keyHeads));
}

function run(chosen: Variant, { context, inputs, outputs, attributes }: KernelCall<BackwardSignature>): void {
  const { plan, sink, bias, lse, dLse } = inputs;
  const variant = (isWide(dimensionsOf(inputs)) && chosen.whenWide) || chosen;
  const { widthUnit, isExact } = variant;
  const [q, k, v, out, dOut] = [inputs.q, inputs.k, inputs.v, inputs.out, inputs.dOut].map((x) => padded(x, widthUnit));
  const outLow = inputs.outLow && padded(inputs.outLow, widthUnit);
  const call = callOf({ q, v, bias }, attributes);
  call.wantsF32 = outputs.dk?.dtype === 'f32';
  const { headSize, valueSize, keyHeads, layout, dropout, mods } = call;
  const visits = { plan, layout, keyHeads };
  const magnitudes = variant.measure?.(context, visits, { q, k, v }, false);
  const redo = clearMarks(context, call, 'backward');
  const stats = preprocess(context, visits, { out, outLow, dOut, lse, dLse, sink, magnitudes, redo });

  const splits = { query: 1, key: headSplits(context, call) };
  const wanted = (['dq', 'dk', 'dv'] as const).filter((gradient) => outputs[gradient]);
  const targets: Record<string, Tensor> = {};
  for (const name of wanted) targets[name] = paddedLike(outputs[name] as Tensor, widthUnit, splits[GEMMS[name].side]);
  const bindings = { q, k, v, dOut, plan, sink, bias, dLse, stats, magnitudes, redo, ...targets };
  const configOf = (pass: Pass): PassConfig => {
    const results = Object.fromEntries(GEMMS[pass].outputs.map(({ result }) => [result, targets[result].dtype]));
    const [dtype, hasDropout, hasSink] = [q.dtype as FloatDType, dropout !== undefined, pass === 'stats' && !!sink];
    return { pass, dtype, results, headSize, valueSize, hasDropout, hasSink, mods };
  };
  const launchKernel = (kernel: AttentionKernel): void => launch(context, call, kernel, bindings, splits[kernel.side]);
  const launchWanted = (keyPasses: readonly Pass[], kernelOf: (config: PassConfig) => AttentionKernel): void => {
    const passes = outputs.dk && outputs.dv ? [...wanted.slice(0, -2), ...keyPasses] : wanted;
    for (const pass of passes) launchKernel(kernelOf(configOf(pass)));
  };
  launchKernel(redoKernel(configOf('stats')));
  const { weights, difference } = inputs;
  if (weights && difference) {
    const tensors = { dOut, dLse, stats, redo, weights, difference: padded(difference, widthUnit) };
    bindings.dLse = narrowToPart(context, attributes.part ?? 0, tensors);
  }
  const fused = wanted.length === 3 && variant.fusedKernel?.(context, configOf('dkv'), call, splits.key);
  if (fused) launchKernel(fused);
  else launchWanted(variant.keyPasses(call), (config) => variant.kernel(context, config, call));
  if (!isExact) launchWanted(portableVariant.keyPasses(call), redoKernel);

  if (outputs.dSink) sinkGradient(context, stats, outputs.dSink);
  if (outputs.dBias) {
    const dBias = paddedLike(outputs.dBias, 4);
    biasGradient(context, call, bindings, dBias);
    copyRows(context, dBias, outputs.dBias);
  }
  for (const name of wanted) copyRows(context, targets[name], outputs[name] as Tensor);
}

export function backwardOf(variant: Variant): Kernel<BackwardSignature> {
  const { name, backend, dtypes, obstacle } = variant;
  return { backend, dtypes, variant: name, obstacle, run: (call) => run(variant, call) };
}
