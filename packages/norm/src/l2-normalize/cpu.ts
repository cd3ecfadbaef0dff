import { type KernelCall, loadElements, storeElements } from '@wgops/core/kernel';
import { forEachRow, ifFinite, sumOver } from '../rows/cpu.js';
import { HUGE, type L2NormalizeBackwardSignature, type L2NormalizeSignature, SHRINK } from './signatures.js';

export function cpuForward({ inputs, outputs, attributes: { layout, eps } }: KernelCall<L2NormalizeSignature>): void {
  const x = loadElements(inputs.x);
  const out = new Float64Array(x.length);
  const norm = new Float64Array(outputs.norm.size);
  forEachRow(layout, (places, row) => {
    norm[row] = Math.sqrt(ifFinite(sumOver(places, (at) => x[at] ** 2)));
    for (const at of places) out[at] = x[at] / Math.max(norm[row], eps);
  });
  storeElements(outputs.out, out);
  storeElements(
    outputs.norm,
    norm.map((value) => (value > 2 ** HUGE ? -value / 2 ** SHRINK : value)),
  );
}

export function cpuBackward({
  inputs,
  outputs,
  attributes: { layout, eps },
}: KernelCall<L2NormalizeBackwardSignature>): void {
  const [x, saved, dOut] = [inputs.x, inputs.norm, inputs.dOut].map(loadElements);
  const norm = Float64Array.from(saved, (value) => (value < 0 ? -value * 2 ** SHRINK : value));
  const dx = new Float64Array(x.length);
  forEachRow(layout, (places, row) => {
    const scale = 1 / Math.max(norm[row], eps);
    // Below eps the divisor is a constant.
    const along = norm[row] < eps ? 0 : sumOver(places, (at) => dOut[at] * x[at] * scale);
    for (const at of places) dx[at] = (dOut[at] - along * x[at] * scale) * scale;
  });
  storeElements(outputs.dx, dx);
}
