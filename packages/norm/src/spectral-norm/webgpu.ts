// Every step reads the weight where it lies. Scalars stay on the device.
import { cast, type FloatDType, type Tensor } from '@wgops/core';
import { type KernelCall, scratch } from '@wgops/core/kernel';
import { defineRows } from '../rows/engine.js';
import { across, contiguous, type Rows } from '../rows/layout.js';
import type { Operand } from '../rows/program.js';
import { sum } from '../rows/reductions.js';
import { hasQuadColumns, multiplyColumns } from './columns.js';
import { hasLongRows, normalizeAndMultiply } from './rows.js';
import type { SpectralNormBackwardSignature, SpectralNormSignature } from './signatures.js';

const SCALAR: Operand = { type: 'f32', per: 'row', index: '0u' };

/** Each row's dot product with a stretch of `factor`. After `period` rows, it is the next stretch. */
const rowProducts = /* @__PURE__ */ defineRows('spectralNormProducts', (type: FloatDType) => ({
  operands: {
    w: { type, per: 'element' },
    factor: { type: 'f32', per: 'column', start: 'row / params.period * params.length' },
  },
  uniforms: { period: 'u32' },
  isReversed: true,
  reduce: { by: sum(), term: 'w * factor', results: { product: { type: 'f32', value: 'total' } } },
}));

/** The dot product of two tensors, as one row. */
const dot = /* @__PURE__ */ defineRows('spectralNormDot', (type: FloatDType) => ({
  operands: { a: { type, per: 'element' }, b: { type, per: 'element' } },
  reduce: { by: sum(), term: 'a * b', results: { product: { type: 'f32', value: 'total' } } },
}));

/** `next` is the direction of `product`, and `sigma` their dot product. That is `uᵀWv` with no further pass over `W`. */
const normalize = /* @__PURE__ */ defineRows('spectralNormVector', () => ({
  operands: { product: { type: 'f32', per: 'element' }, previous: { type: 'f32', per: 'element' } },
  uniforms: { eps: 'f32' },
  reduce: {
    by: sum(),
    term: 'product * product',
    results: {
      norm: { type: 'f32', value: 'ifFinite(total, sqrt(total))', isInternal: true },
      sigma: { type: 'f32', value: 'ifFinite(total, select(total / (sqrt(total) + params.eps), 0.0, isZero(total)))' },
    },
  },
  outputs: {
    next: { type: 'f32', value: 'select(product / (norm + params.eps), previous, isZero(norm) || isNan(norm))' },
  },
}));

const divide = /* @__PURE__ */ defineRows('spectralNormDivide', (type: FloatDType) => ({
  operands: { w: { type, per: 'element' }, sigma: SCALAR },
  outputs: { out: { type, value: 'ifFinite(sigma, select(w / sigma, 0.0, isZero(sigma) && isZero(w)))' } },
}));

/** On contiguous rows, which run along `v`, or along `u` if `dim` is the last axis. */
const gradient = /* @__PURE__ */ defineRows('spectralNormBackward', (type: FloatDType) => ({
  operands: {
    dOut: { type, per: 'element' },
    down: { type: 'f32', per: 'row', index: 'row % params.period' },
    along: { type: 'f32', per: 'column', start: 'row / params.period * params.length' },
    sigma: SCALAR,
    product: SCALAR,
  },
  uniforms: { period: 'u32' },
  locals: 'let isZeroWeight = isZero(sigma) && isZero(product);',
  outputs: { dw: { type, value: 'select((dOut - product / sigma * down * along) / sigma, 0.0, isZeroWeight)' } },
}));

export function webgpuForward({
  context,
  inputs: { w, u0, v0 },
  outputs,
  attributes,
}: KernelCall<SpectralNormSignature>): void {
  const { layout, powerIters, eps } = attributes;
  const { u, v, sigma } = outputs;
  const like = ({ shape }: Tensor): Tensor => scratch(context, shape, 'f32');
  const multiply = ({ layout, blocks }: Rows, factor: Tensor, product: Tensor): void => {
    const uniforms = { period: product.size };
    if (hasQuadColumns(layout)) multiplyColumns(context, layout, { w, factor, product });
    else rowProducts(w.dtype).run(context, { layout, blocks, inputs: { w, factor }, outputs: { product }, uniforms });
  };
  const update = (product: Tensor, previous: Tensor, next: Tensor): void => {
    const layout = contiguous(1, next.size);
    normalize().run(context, { layout, inputs: { product, previous }, outputs: { next, sigma }, uniforms: { eps } });
  };

  const [uProduct, vProduct] = [like(u), like(v)];
  // Two pairs of vectors take turns, in such an order that the results are written last.
  const spare = powerIters > 1 ? [like(u), like(v)] : [];
  let [lastU, lastV]: Tensor[] = [u0, v0];
  for (let left = powerIters; left > 0; left--) {
    const [nextU, nextV] = left % 2 === 1 ? [u, v] : spare;
    multiply({ layout }, lastU, vProduct);
    if (hasLongRows(layout)) {
      normalizeAndMultiply(context, { w, vProduct, lastV, nextV, uProduct }, eps);
    } else {
      update(vProduct, lastV, nextV);
      multiply(across(layout), nextV, uProduct);
    }
    update(uProduct, lastU, nextU);
    [lastU, lastV] = [nextU, nextV];
  }
  if (powerIters === 0) {
    multiply(across(layout), v0, uProduct);
    dot('f32').run(context, {
      layout: contiguous(1, u.size),
      inputs: { a: u0, b: uProduct },
      outputs: { product: sigma },
    });
    cast(u0, u.dtype, { out: u });
    cast(v0, v.dtype, { out: v });
  }
  divide(w.dtype).run(context, { layout: contiguous(1, w.size), inputs: { w, sigma }, outputs });
}

export function webgpuBackward({
  context,
  inputs,
  outputs,
  attributes,
}: KernelCall<SpectralNormBackwardSignature>): void {
  const { w, u, v, sigma, dOut } = inputs;
  const { outer, length, inner } = attributes;
  const product = scratch(context, [], 'f32');
  dot(w.dtype).run(context, { layout: contiguous(1, w.size), inputs: { a: dOut, b: w }, outputs: { product } });
  const [layout, down, along] = inner === 1 ? [attributes, v, u] : [contiguous(outer * length, inner), u, v];
  const uniforms = { period: down.size };
  gradient(w.dtype).run(context, { layout, inputs: { dOut, down, along, sigma, product }, outputs, uniforms });
}
