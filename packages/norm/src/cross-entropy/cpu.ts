import { type KernelCall, loadElements, raiseFault, storeElements } from '@wgops/core/kernel';
import { forEachRow, sumOver } from '../rows/cpu.js';
import { softmaxStats } from '../softmax/cpu.js';
import { type CrossEntropyBackwardSignature, type CrossEntropySignature, labelFault } from './signatures.js';

export function cpuForward({ context, inputs, outputs, attributes }: KernelCall<CrossEntropySignature>): void {
  const { layout, ignoreIndex, reduction, labelSmoothing } = attributes;
  const [logits, labels] = [inputs.logits, inputs.labels].map(loadElements);
  const losses = new Float64Array(labels.length);
  const offsets = new Float64Array(outputs.offsets.size);
  let count = 0;
  forEachRow(layout, (places, row) => {
    const label = labels[row];
    if (label === ignoreIndex) return;
    if (label < 0 || label >= places.length) {
      const { code, detail } = labelFault(label, row, places.length);
      raiseFault(context, code, detail);
    }
    const { rowMax, rowSum } = softmaxStats(logits, places);
    const logSum = Math.log(rowSum);
    const negLogProb = (at: number): number => rowMax - logits[at] + logSum;
    const smoothed = labelSmoothing && (labelSmoothing * sumOver(places, negLogProb)) / places.length;
    losses[row] = labelSmoothing === 1 ? smoothed : (1 - labelSmoothing) * negLogProb(places[label]) + smoothed;
    offsets.set([rowMax, logSum], 2 * row);
    count++;
  });
  const sum = losses.reduce((total, loss) => total + loss, 0);
  storeElements(outputs.out, reduction === 'none' ? losses : [reduction === 'mean' ? sum / count : sum]);
  storeElements(outputs.offsets, offsets);
  if (outputs.count) storeElements(outputs.count, [count]);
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
      const target = (column === labels[row] ? 1 - labelSmoothing : 0) + labelSmoothing / places.length;
      dLogits[at] = (Math.exp(logits[at] - rowMax - logSum) - target) * dLoss;
    });
  });
  storeElements(outputs.dLogits, dLogits);
}
