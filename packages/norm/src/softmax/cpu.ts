import { type KernelCall, loadElements, storeElements } from '@wgops/core/kernel';
import { forEachRow, sumOver } from '../rows/cpu.js';
import type {
  LogSoftmaxBackwardSignature,
  LogSoftmaxSignature,
  SoftmaxBackwardSignature,
  SoftmaxSignature,
} from './signatures.js';

/** A row's maximum, and the sum of the exponentials of its distances from that. */
export function exponentialsOf(x: ArrayLike<number>, places: Uint32Array): { top: number; total: number } {
  const top = places.reduce((most, at) => Math.max(most, x[at]), Number.NEGATIVE_INFINITY);
  return { top, total: sumOver(places, (at) => Math.exp(x[at] - top)) };
}

export function cpuSoftmax({ inputs, outputs, attributes: layout }: KernelCall<SoftmaxSignature>): void {
  const x = loadElements(inputs.x);
  const out = new Float64Array(x.length);
  forEachRow(layout, (places) => {
    const { top, total } = exponentialsOf(x, places);
    for (const at of places) out[at] = Math.exp(x[at] - top) / total;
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
    const expected = sumOver(places, (at) => dOut[at] * out[at]);
    for (const at of places) dx[at] = out[at] * (dOut[at] - expected);
  });
  storeElements(outputs.dx, dx);
}

export function cpuLogSoftmax({ inputs, outputs, attributes: layout }: KernelCall<LogSoftmaxSignature>): void {
  const x = loadElements(inputs.x);
  const out = new Float64Array(x.length);
  const offsets = new Float64Array(outputs.offsets.size);
  forEachRow(layout, (places, row) => {
    const { top, total } = exponentialsOf(x, places);
    const logTotal = Math.log(total);
    offsets.set([top, logTotal], 2 * row);
    for (const at of places) out[at] = x[at] - top - logTotal;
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
    const [top, logTotal] = offsets.subarray(2 * row);
    const dTotal = sumOver(places, (at) => dOut[at]);
    for (const at of places) dx[at] = dOut[at] - Math.exp(x[at] - top - logTotal) * dTotal;
  });
  storeElements(outputs.dx, dx);
}
