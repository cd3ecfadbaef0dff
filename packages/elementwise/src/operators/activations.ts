import type { FloatDType, OutOptions, Tensor } from '@wgops/core';
import { argumentError, checkOptions } from '@wgops/core/internal';
import { checkTensor } from '@wgops/core/kernel';
import { defineBuiltin } from '../generator/define.js';
import { Expression } from '../generator/expression.js';
import type { ElementwiseFunction } from '../generator/types.js';
import { add, div, mul } from './arithmetic.js';
import { greater, less, lessEqual } from './comparisons.js';
import { where } from './selection.js';
import { logOnePlusExp, normalCdf, normalDensity, sigmoid, sigmoidSlope } from './sigmoids.js';
import type { Unary } from './signatures.js';

/**
 * `max(x, 0)`. Its gradient at 0 is 0.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([-1, 0, 2], [3]);
 * console.log(await relu(x).read()); // [0, 0, 2]
 * ```
 */
export const relu: Unary = /* @__PURE__ */ defineBuiltin({
  name: 'relu',
  inputs: ['x'],
  formula: (x) => where(lessEqual(x, 0), 0, x),
});

// The gated functions have rules of their own. Differentiating `x · gate(x)` would multiply the cotangent by a huge
// `x` before the gate's vanishing slope, and get ∞ · 0.

/**
 * `x · sigmoid(x)`.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([-1, 0, 1], [3]);
 * console.log(await silu(x).read()); // [-0.269, 0, 0.731]
 * ```
 */
export const silu: Unary = /* @__PURE__ */ defineBuiltin({
  name: 'silu',
  inputs: ['x'],
  formula: (x) => mul(x, sigmoid(x)),
  gradient: (g, x) => [mul(g, add(sigmoid(x), mul(x, sigmoidSlope(x))))],
});

/**
 * `silu(gate) · up`, the gate of a SwiGLU layer, in one kernel each way.
 *
 * @example
 * ```ts
 * const gate = ctx.tensor([0, 1], [2]);
 * const up = ctx.tensor([5, 2], [2]);
 * console.log(await swiglu(gate, up).read()); // [0, 1.462]
 * ```
 */
export const swiglu: ElementwiseFunction<['gate', 'up']> = /* @__PURE__ */ defineBuiltin({
  name: 'swiglu',
  inputs: ['gate', 'up'],
  formula: (gate, up) => mul(silu(gate), up),
});

const exactGelu: Unary = /* @__PURE__ */ defineBuiltin({
  name: 'gelu',
  inputs: ['x'],
  formula: (x) => mul(x, normalCdf(x)),
  gradient: (g, x) => [mul(g, add(normalCdf(x), mul(x, normalDensity(x))))],
});

/** `(1 + tanh(u)) / 2` is `sigmoid(2u)`, which does not cancel in the negative tail. So these are twice the usual. */
const LINEAR = 1.5957691216057308;
const CUBIC = 0.07135481627260025;

function tanhGate(x: Expression): Expression {
  return mul(x, add(LINEAR, mul(CUBIC, mul(x, x))));
}

const tanhGelu: Unary = /* @__PURE__ */ defineBuiltin({
  name: 'gelu',
  inputs: ['x'],
  formula: (x) => mul(x, sigmoid(tanhGate(x))),
  gradient(g, unbounded) {
    // The gate has long been 0 or 1 at these bounds, and the cube of a huge x would overflow. `clamp` would
    // give NaN a slope of 0, and so lose it from the next order.
    const x = where(greater(unbounded, 30), 30, where(less(unbounded, -30), -30, unbounded));
    const slope = mul(sigmoidSlope(tanhGate(x)), add(LINEAR, mul(3 * CUBIC, mul(x, x))));
    return [mul(g, add(sigmoid(tanhGate(x)), mul(x, slope)))];
  },
});

/** Calls `operator`, with `out` only if there is one, since a formula takes no options. */
function forward(operator: unknown, out: unknown, ...operands: unknown[]): unknown {
  return (operator as (...operands: unknown[]) => unknown)(...operands, out === undefined ? undefined : { out });
}

/** Options of `gelu`. */
export interface GeluOptions {
  /** `'tanh'` for the approximation that GPT-2 uses. By default `'none'`, the form with the error function. */
  readonly approximate?: 'none' | 'tanh';
}

/**
 * `x · Φ(x)`, where Φ is the standard normal distribution function.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([-1, 0, 1], [3]);
 * console.log(await gelu(x).read()); // [-0.1587, 0, 0.8413]
 * console.log(await gelu(x, { approximate: 'tanh' }).read()); // [-0.1588, 0, 0.8412]
 * ```
 */
export function gelu(x: Expression, options?: GeluOptions): Expression;
export function gelu<D extends FloatDType, R extends number>(
  x: Tensor<D, R>,
  options?: GeluOptions & OutOptions<Tensor<NoInfer<D>>>,
): Tensor<D, R>;
export function gelu(x: unknown, options: GeluOptions & OutOptions<Tensor> = {}): unknown {
  checkOptions('gelu', options, ['approximate', 'out']);
  const { approximate = 'none', out } = options;
  if (approximate !== 'none' && approximate !== 'tanh') {
    throw argumentError('INVALID_ARGUMENT', 'gelu', 'approximate', '"none" or "tanh"', approximate);
  }
  return forward(approximate === 'tanh' ? tanhGelu : exactGelu, out, x);
}

const scaledSoftplus: ElementwiseFunction<['x', 'beta', 'threshold']> = /* @__PURE__ */ defineBuiltin({
  name: 'softplus',
  inputs: ['x', 'beta', 'threshold'],
  formula: (x, beta, threshold) => where(greater(mul(x, beta), threshold), x, div(logOnePlusExp(mul(x, beta)), beta)),
});

/** Options of `softplus`. */
export interface SoftplusOptions {
  /** The sharpness of the bend; 1 by default. */
  readonly beta?: number;
  /** Where `beta · x` is above this, the result is `x`; 20 by default. */
  readonly threshold?: number;
}

/**
 * `log(1 + exp(beta · x)) / beta`.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([-1, 0, 30], [3]);
 * console.log(await softplus(x).read()); // [0.313, 0.693, 30]
 * ```
 */
export function softplus(x: Expression, options?: SoftplusOptions): Expression;
export function softplus<D extends FloatDType, R extends number>(
  x: Tensor<D, R>,
  options?: SoftplusOptions & OutOptions<Tensor<NoInfer<D>>>,
): Tensor<D, R>;
export function softplus(x: unknown, options: SoftplusOptions & OutOptions<Tensor> = {}): unknown {
  if (!(x instanceof Expression)) checkTensor('softplus', 'x', x);
  checkOptions('softplus', options, ['beta', 'threshold', 'out']);
  const { beta = 1, threshold = 20, out } = options;
  if (!Number.isFinite(beta) || beta === 0) {
    throw argumentError('INVALID_ARGUMENT', 'softplus', 'beta', 'a finite number other than 0', beta);
  }
  if (typeof threshold !== 'number' || Number.isNaN(threshold)) {
    throw argumentError('INVALID_ARGUMENT', 'softplus', 'threshold', 'a number', threshold);
  }
  return forward(scaledSoftplus, out, x, beta, threshold);
}
