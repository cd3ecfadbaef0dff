import { type KernelCall, loadElements, storeElements } from '@wgops/core/kernel';
import { ifFinite } from '../rows/cpu.js';
import type { RowLayout } from '../rows/layout.js';
import type { SpectralNormBackwardSignature, SpectralNormSignature } from './signatures.js';

type Vector = ArrayLike<number>;

/** Calls `visit` with each element's place in memory, and its row and column in the matrix. */
function forEachEntry(
  { outer, length, inner }: RowLayout,
  visit: (at: number, row: number, column: number) => void,
): void {
  for (let at = 0, block = 0; block < outer; block++) {
    for (let row = 0; row < length; row++) {
      for (let step = 0; step < inner; step++) visit(at++, row, block * inner + step);
    }
  }
}

function dot(a: Vector, b: Vector): number {
  let sum = 0;
  for (let at = 0; at < a.length; at++) sum += a[at] * b[at];
  return sum;
}

export function cpuForward({
  inputs,
  outputs,
  attributes: { layout, powerIters, eps },
}: KernelCall<SpectralNormSignature>): void {
  const w = loadElements(inputs.w);
  let u: Vector = loadElements(inputs.u0);
  let v: Vector = loadElements(inputs.v0);
  const times = (): Float64Array => {
    const product = new Float64Array(u.length);
    forEachEntry(layout, (at, row, column) => {
      product[row] += w[at] * v[column];
    });
    return product;
  };
  const transposedTimes = (): Float64Array => {
    const product = new Float64Array(v.length);
    forEachEntry(layout, (at, row, column) => {
      product[column] += w[at] * u[row];
    });
    return product;
  };
  const normalized = (product: Float64Array, previous: Vector): Vector => {
    const norm = Math.sqrt(dot(product, product));
    return norm === 0 || !Number.isFinite(norm) ? previous : product.map((value) => value / (norm + eps));
  };
  for (let iteration = 0; iteration < powerIters; iteration++) {
    v = normalized(transposedTimes(), v);
    u = normalized(times(), u);
  }
  const sigma = dot(u, times());
  const out = Float64Array.from(w, (value) => (sigma === 0 && value === 0 ? 0 : value / ifFinite(sigma)));
  storeElements(outputs.out, out);
  storeElements(outputs.u, u);
  storeElements(outputs.v, v);
  storeElements(outputs.sigma, [sigma]);
}

export function cpuBackward({ inputs, outputs, attributes: layout }: KernelCall<SpectralNormBackwardSignature>): void {
  const [w, u, v, [sigma], dOut] = [inputs.w, inputs.u, inputs.v, inputs.sigma, inputs.dOut].map(loadElements);
  const product = dot(dOut, w);
  const isZeroWeight = sigma === 0 && product === 0;
  const dw = new Float64Array(w.length);
  forEachEntry(layout, (at, row, column) => {
    dw[at] = isZeroWeight ? 0 : (dOut[at] - (product / sigma) * u[row] * v[column]) / sigma;
  });
  storeElements(outputs.dw, dw);
}
