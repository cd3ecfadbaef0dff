import type { FloatDType } from '@wgops/core';
import { type KernelCall, loadElements, storeElements } from '@wgops/core/kernel';
import { reduceLosses, rowLoss, targetOf } from '../cross-entropy/cpu.js';
import { type LinearCrossEntropyBackwardSignature, type LinearCrossEntropySignature, sumsUnit } from './signatures.js';

type Call = Omit<KernelCall<LinearCrossEntropySignature>, 'outputs'>;

/** Each token's loss and the gradients of `Σ scaleOf(token) · loss`, with the logits of one token at a time. */
function evaluate(
  { context, inputs, attributes }: Call,
  scaleOf: (token: number) => number,
  wanted: { readonly hidden?: unknown; readonly weight?: unknown },
): Record<'losses' | 'dHidden' | 'dWeight', Float64Array> {
  const { ignoreIndex, labelSmoothing, softcap } = attributes;
  const [hidden, weight, labels] = [inputs.hidden, inputs.weight, inputs.labels].map(loadElements);
  const [classes, width] = inputs.weight.shape;
  const places = Uint32Array.from({ length: classes }, (_, column) => column);
  const losses = new Float64Array(labels.length);
  const dHidden = new Float64Array(wanted.hidden ? hidden.length : 0);
  const dWeight = new Float64Array(wanted.weight ? weight.length : 0);
  const logits = new Float64Array(classes);
  for (const [token, label] of labels.entries()) {
    if (label === ignoreIndex) continue;
    const start = token * width;
    for (const column of places) {
      let logit = 0;
      for (let at = 0; at < width; at++) logit += hidden[start + at] * weight[column * width + at];
      logits[column] = softcap ? softcap * Math.tanh(logit / softcap) : logit;
    }
    const { loss, rowMax, logSum } = rowLoss(context, logits, places, label, token, labelSmoothing);
    losses[token] = loss;
    if (!wanted.hidden && !wanted.weight) continue;
    for (const column of places) {
      const slope = softcap ? 1 - (logits[column] / softcap) ** 2 : 1;
      const error = Math.exp(logits[column] - rowMax - logSum) - targetOf(column === label, classes, labelSmoothing);
      const dLogit = error * slope * scaleOf(token);
      for (let at = 0; at < width; at++) {
        if (wanted.hidden) dHidden[start + at] += dLogit * weight[column * width + at];
        if (wanted.weight) dWeight[column * width + at] += dLogit * hidden[start + at];
      }
    }
  }
  return { losses, dHidden, dWeight };
}

export function cpuForward(call: KernelCall<LinearCrossEntropySignature>): void {
  const { inputs, outputs, attributes } = call;
  const { hiddenSums, weightSums } = outputs;
  const unit = sumsUnit(inputs.hidden.dtype);
  const { losses, dHidden, dWeight } = evaluate(call, () => unit, { hidden: hiddenSums, weight: weightSums });
  reduceLosses(losses, loadElements(inputs.labels), attributes, outputs);
  if (hiddenSums) storeElements(hiddenSums, dHidden);
  if (weightSums) storeElements(weightSums, dWeight);
}

export function cpuBackward(call: KernelCall<LinearCrossEntropyBackwardSignature>): void {
  const { inputs, outputs, attributes } = call;
  const { dHidden, dWeight } = outputs;
  const [labels, dOut] = [inputs.labels, inputs.dOut].map(loadElements);
  const count = inputs.count ? Math.max(loadElements(inputs.count)[0], 1) : 1;
  const divisor = count * sumsUnit((dHidden ?? dWeight)?.dtype as FloatDType);
  const dLoss = (token: number): number => dOut[attributes.reduction === 'none' ? token : 0];
  if (dHidden && inputs.hiddenSums) {
    const width = dHidden.size / labels.length;
    const scaled = (sum: number, at: number): number => {
      const token = Math.floor(at / width);
      return labels[token] === attributes.ignoreIndex ? 0 : (sum * dLoss(token)) / divisor;
    };
    storeElements(dHidden, Float64Array.from(loadElements(inputs.hiddenSums), scaled));
  }
  if (!dWeight) return;
  const gradient = inputs.weightSums
    ? Float64Array.from(loadElements(inputs.weightSums), (sum) => (sum * dLoss(0)) / divisor)
    : evaluate(call as Call, dLoss, { weight: true }).dWeight;
  storeElements(dWeight, gradient);
}
