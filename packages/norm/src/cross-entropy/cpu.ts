import type { Context } from '@wgops/core';
import { type Elements, type KernelCall, loadElements, raiseFault, storeElements } from '@wgops/core/kernel';
import { forEachRow, sumOver } from '../rows/cpu.js';
import { softmaxStats } from '../softmax/cpu.js';
import {
  type CrossEntropyBackwardSignature,
  type CrossEntropySignature,
  type LossAttributes,
  labelFault,
} from './signatures.js';

/** The loss of the row whose logits are at `places`, and its offsets. A bad label is a fault. */
export function rowLoss(
  context: Context,
  logits: ArrayLike<number>,
  places: Uint32Array,
  label: number,
  row: number,
  labelSmoothing: number,
): { loss: number; rowMax: number; logSum: number } {
  if (label < 0 || label >= places.length) {
    const { code, detail } = labelFault(label, row, places.length);
    raiseFault(context, code, detail);
  }
  const { rowMax, rowSum } = softmaxStats(logits, places);
  const logSum = Math.log(rowSum);
  const negLogProb = (at: number): number => rowMax - logits[at] + logSum;
  const smoothed = labelSmoothing && (labelSmoothing * sumOver(places, negLogProb)) / places.length;
  const loss = labelSmoothing === 1 ? smoothed : (1 - labelSmoothing) * negLogProb(places[label]) + smoothed;
  return { loss, rowMax, logSum };
}

/** The probability that a class should have. */
export function targetOf(isLabel: boolean, classes: number, labelSmoothing: number): number {
  return (isLabel ? 1 - labelSmoothing : 0) + labelSmoothing / classes;
}

export function reduceLosses(
  losses: Float64Array,
  labels: Elements,
  { ignoreIndex, reduction }: LossAttributes,
  outputs: Pick<CrossEntropySignature['outputs'], 'out' | 'count'>,
): void {
  const count = labels.filter((label) => label !== ignoreIndex).length;
  const sum = losses.reduce((total, loss) => total + loss, 0);
  storeElements(outputs.out, reduction === 'none' ? losses : [reduction === 'mean' ? sum / count : sum]);
  if (outputs.count) storeElements(outputs.count, [count]);
}

export function cpuForward({ context, inputs, outputs, attributes }: KernelCall<CrossEntropySignature>): void {
  const { layout, ignoreIndex, labelSmoothing } = attributes;
  const [logits, labels] = [inputs.logits, inputs.labels].map(loadElements);
  const losses = new Float64Array(labels.length);
  const offsets = new Float64Array(outputs.offsets.size);
  forEachRow(layout, (places, row) => {
    if (labels[row] === ignoreIndex) return;
    const { loss, rowMax, logSum } = rowLoss(context, logits, places, labels[row], row, labelSmoothing);
    losses[row] = loss;
    offsets.set([rowMax, logSum], 2 * row);
  });
  reduceLosses(losses, labels, attributes, outputs);
  storeElements(outputs.offsets, offsets);
}

export function cpuBackward({ inputs, outputs, attributes }: KernelCall<CrossEntropyBackwardSignature>): void {
  const { layout, ignoreIndex, reduction, labelSmoothing } = attributes;
  const [logits, labels, offsets, dOut] = [inputs.logits, inputs.labels, inputs.offsets, inputs.dOut].map(loadElements);
  const count = inputs.count ? loadElements(inputs.count)[0] : 1;
  const dLogits = new Float64Array(logits.length);
  forEachRow(layout, (places, row) => {
    if (labels[row] === ignoreIndex) return;
    const [rowMax, logSum] = offsets.subarray(2 * row);
    const dLoss = dOut[reduction === 'none' ? row : 0] / count;
    places.forEach((at, column) => {
      const target = targetOf(column === labels[row], places.length, labelSmoothing);
      dLogits[at] = (Math.exp(logits[at] - rowMax - logSum) - target) * dLoss;
    });
  });
  storeElements(outputs.dLogits, dLogits);
}
