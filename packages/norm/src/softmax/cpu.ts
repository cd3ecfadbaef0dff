import { type KernelCall, loadElements, storeElements } from '@wgops/core/kernel';
import { forEachRow, sumOver } from '../rows/cpu.js';
import type {
  LogSoftmaxBackwardSignature,
  LogSoftmaxSignature,
  SoftmaxBackwardSignature,
  SoftmaxSignature,
} from './signatures.js';

/** `rowSum` is `Σ exp(x − rowMax)`. */
export function softmaxStats(x: ArrayLike<number>, places: Uint32Array): { rowMax: number; rowSum: number } {
  const rowMax = places.reduce((most, at) => Math.max(most, x[at]), Number.NEGATIVE_INFINITY);
  return { rowMax, rowSum: sumOver(places, (at) => Math.exp(x[at] - rowMax)) };
}

export function cpuSoftmax({ inputs, outputs, attributes: layout }: KernelCall<SoftmaxSignature>): void {
  const x = loadElements(inputs.x);
  const out = new Float64Array(x.length);
  forEachRow(layout, (places) => {
    const { rowMax, rowSum } = softmaxStats(x, places);
    for (const at of places) out[at] = Math.exp(x[at] - rowMax) / rowSum;
  });
  storeElements(outputs.out, out);
}

export function cpuSoftmaxBackward({
  inputs,
  outputs,
  attributes: layout,
}: KernelCall<SoftmaxBackwardSignature>): void {
  const [out, dOut] = [inputs.out, inputs.dOut].map(loadElements);
  const dx = new Float64Array(out.length);
  forEachRow(layout, (places) => {
    const delta = sumOver(places, (at) => dOut[at] * out[at]);
    for (const at of places) dx[at] = out[at] * (dOut[at] - delta);
  });
  storeElements(outputs.dx, dx);
}

export function cpuLogSoftmax({ inputs, outputs, attributes: layout }: KernelCall<LogSoftmaxSignature>): void {
  const x = loadElements(inputs.x);
  const out = new Float64Array(x.length);
  const offsets = new Float64Array(outputs.offsets.size);
  forEachRow(layout, (places, row) => {
    const { rowMax, rowSum } = softmaxStats(x, places);
    const logSum = Math.log(rowSum);
    offsets.set([rowMax, logSum], 2 * row);
    for (const at of places) out[at] = x[at] - rowMax - logSum;
  });
  storeElements(outputs.out, out);
  storeElements(outputs.offsets, offsets);
}

export function cpuLogSoftmaxBackward({
  inputs,
  outputs,
  attributes: layout,
}: KernelCall<LogSoftmaxBackwardSignature>): void {
  const [x, offsets, dOut] = [inputs.x, inputs.offsets, inputs.dOut].map(loadElements);
  const dx = new Float64Array(x.length);
  forEachRow(layout, (places, row) => {
    const [rowMax, logSum] = offsets.subarray(2 * row);
    const dSum = sumOver(places, (at) => dOut[at]);
    for (const at of places) dx[at] = dOut[at] - Math.exp(x[at] - rowMax - logSum) * dSum;
  });
  storeElements(outputs.dx, dx);
}
