// Every step reads the weight in its stored layout, with no transposed copy. Scalars stay on the device.
import { cast, type FloatDType, type Tensor } from '@wgops/core';
import { type KernelCall, scratch, wgsl } from '@wgops/core/kernel';
import { defineRows } from '../rows/engine.js';
import { across, contiguous, type Rows } from '../rows/layout.js';
import type { Operand } from '../rows/program.js';
import { squares, sum } from '../rows/reductions.js';
import { hasVec4Columns, multiplyColumns } from './columns.js';
import { hasLongRows, normalizeAndMultiply } from './rows.js';
import type { SpectralNormBackwardSignature, SpectralNormSignature } from './signatures.js';

const SCALAR: Operand = { type: 'f32', per: 'row', index: '0u' };

/** Each row's dot product with a slice of `factor`. Every `period` rows, it moves on to the next slice. */
const rowProducts = /* @__PURE__ */ defineRows('spectralNormProducts', (type: FloatDType) => ({
  operands: {
    w: { type, per: 'element' },
    factor: { type: 'f32', per: 'column', start: 'row / params.period * params.length' },
  },
  uniforms: { period: 'u32' },
  isReversed: true,
  reduce: { by: sum(), term: 'w * factor', results: { product: { type: 'f32', value: 'total' } } },
}));

/** Declares `inSigmaUnit(x, sigma)`, which divides by a power of two near `sigma`, so that `sigma` itself is near 1. */
const IN_SIGMA_UNIT = `
  fn inSigmaUnit(x: f32, sigma: f32) -> f32 {
    return scaled(x, select(unitRatio(1.0, unitOf(sigma)), 1.0, isZero(sigma)));
  }`;

/** The dot product of two vectors, as one row. */
const dot = /* @__PURE__ */ defineRows('spectralNormDot', () => ({
  operands: { a: { type: 'f32', per: 'element' }, b: { type: 'f32', per: 'element' } },
  reduce: { by: sum(), term: 'a * b', results: { product: { type: 'f32', value: 'total' } } },
}));

/** `next` is the direction of `product`, and `sigma` their dot product. That is `uᵀWv` with no further pass over `W`. */
const normalize = /* @__PURE__ */ defineRows('spectralNormVector', () => ({
  operands: { product: { type: 'f32', per: 'element' }, previous: { type: 'f32', per: 'element' } },
  uniforms: { eps: 'f32' },
  reduce: {
    by: squares('f32'),
    term: 'product',
    declarations: wgsl`
      // The reciprocal of the unit, and in that unit the length plus eps, which is NaN if there is no direction.
      fn divisorOf(total: vec2f) -> vec2f {
        let scale = unitRatio(1.0, total.y);
        return vec2f(scale, nanIf(isZero(total.x) || !isFinite(total.x), sqrt(total.x) + params.eps * scale));
      }`,
    results: {
      divisor: { type: 'vec2f', value: 'divisorOf(total)', isInternal: true },
      sigma: {
        type: 'f32',
        value: 'ifFinite(total.x, select(opaque(total.x / divisorOf(total).y) * total.y, 0.0, isZero(total.x)))',
      },
    },
  },
  outputs: {
    next: { type: 'f32', value: 'select(scaled(product, divisor.x) / divisor.y, previous, isNan(divisor.y))' },
  },
}));

const divide = /* @__PURE__ */ defineRows('spectralNormDivide', (type: FloatDType) => ({
  operands: { w: { type, per: 'element' }, sigma: SCALAR },
  declarations: IN_SIGMA_UNIT,
  locals: 'let quotient = inSigmaUnit(w, sigma) / inSigmaUnit(sigma, sigma);',
  outputs: { out: { type, value: 'ifFinite(sigma, select(quotient, 0.0, isZero(sigma) && isZero(w)))' } },
}));

/** `Σ dOut · w` in the unit of `sigma`, with the whole weight as one row. */
const alongWeight = /* @__PURE__ */ defineRows('spectralNormAlong', (type: FloatDType) => ({
  operands: { dOut: { type, per: 'element' }, w: { type, per: 'element' }, sigma: SCALAR },
  declarations: IN_SIGMA_UNIT,
  reduce: { by: sum(), term: 'dOut * inSigmaUnit(w, sigma)', results: { product: { type: 'f32', value: 'total' } } },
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
  declarations: IN_SIGMA_UNIT,
  locals: wgsl`
    let divisor = ifFinite(sigma, inSigmaUnit(sigma, sigma));
    let gradient = inSigmaUnit(dOut - product / divisor * down * along, sigma) / divisor;`,
  outputs: { dw: { type, value: 'select(gradient, 0.0, isZero(sigma) && isZero(product))' } },
}));

export function gpuForward(call: KernelCall<SpectralNormSignature>): void {
  const { context, outputs, attributes } = call;
  const { w, u0, v0 } = call.inputs;
  const { layout, powerIters, eps } = attributes;
  const { u, v, sigma } = outputs;
  const like = ({ shape }: Tensor): Tensor => scratch(context, shape, 'f32');
  const multiply = ({ layout, blocks }: Rows, factor: Tensor, product: Tensor): void => {
    const uniforms = { period: product.size };
    if (hasVec4Columns(layout)) multiplyColumns(context, layout, { w, factor, product });
    else rowProducts(w.dtype).run(context, { layout, blocks, inputs: { w, factor }, outputs: { product }, uniforms });
  };
  const update = (product: Tensor, previous: Tensor, next: Tensor): void => {
    const layout = contiguous(1, next.size);
    normalize().run(context, { layout, inputs: { product, previous }, outputs: { next, sigma }, uniforms: { eps } });
  };

  const [uProduct, vProduct] = [like(u), like(v)];
  // Two pairs of vectors ping-pong, in such an order that the last iteration writes the outputs.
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
    dot().run(context, {
      layout: contiguous(1, u.size),
      inputs: { a: u0, b: uProduct },
      outputs: { product: sigma },
    });
    cast(u0, u.dtype, { out: u });
    cast(v0, v.dtype, { out: v });
  }
  divide(w.dtype).run(context, { layout: contiguous(1, w.size), inputs: { w, sigma }, outputs });
}

export function gpuBackward({ context, inputs, outputs, attributes }: KernelCall<SpectralNormBackwardSignature>): void {
  const { w, u, v, sigma, dOut } = inputs;
  const { outer, length, inner } = attributes;
  const product = scratch(context, [], 'f32');
  alongWeight(w.dtype).run(context, { layout: contiguous(1, w.size), inputs, outputs: { product } });
  const [layout, down, along] = inner === 1 ? [attributes, v, u] : [contiguous(outer * length, inner), u, v];
  const uniforms = { period: down.size };
  gradient(w.dtype).run(context, { layout, inputs: { dOut, down, along, sigma, product }, outputs, uniforms });
}
