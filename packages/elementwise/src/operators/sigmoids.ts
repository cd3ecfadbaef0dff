// The functions that saturate. Each takes the exponential of a negative number only, so none can overflow, and each
// derivative is written so that it keeps its relative accuracy in the tails.
import { FLOAT_DTYPES } from '@wgops/core/kernel';
import { definePrimitive } from '../generator/define.js';
import type { Expression } from '../generator/expression.js';
import { mul, neg } from './arithmetic.js';
import { DECAY, LOG_RATIO } from './functions.js';
import type { Unary } from './signatures.js';

const SIGMOID = `
  fn sigmoid(x: f32) -> f32 {
    let tail = decay(abs(x));
    return select(select(1.0, tail, x < 0.0) / (1.0 + tail), x, isNan(x));
  }`;

/** The derivative of `sigmoid`. */
export function sigmoidSlope(x: Expression): Expression {
  return mul(sigmoid(x), sigmoid(neg(x)));
}

/**
 * `1 / (1 + e⁻ˣ)`.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([-1, 0, 1], [3]);
 * console.log(await sigmoid(x).read()); // [0.269, 0.5, 0.731]
 * ```
 */
export const sigmoid: Unary = /* @__PURE__ */ definePrimitive(['x'], {
  name: 'sigmoid',
  dtypes: FLOAT_DTYPES,
  functions: [DECAY, SIGMOID],
  wgsl: (_, x) => `sigmoid(${x})`,
  cpu: () => (x) => 1 / (1 + Math.exp(-x)),
  gradient: (g, x) => [mul(g, sigmoidSlope(x))],
});

/** Near 0 the quotient would cancel, so there it is a minimax fit, with a relative error of 5e-9. */
const TANH = `
  fn hyperbolicTangent(x: f32) -> f32 {
    let square = x * x;
    let series = -0.333332819 + square * (0.133314418 + square * (-0.0537396744 + square * (0.0206389434 - square * 0.00570481436)));
    let tail = decay(2.0 * abs(x));
    let far = select(1.0 - tail, tail - 1.0, x < 0.0) / (1.0 + tail);
    return select(select(far, x + x * square * series, abs(x) < 0.625), x, isNan(x));
  }`;

/**
 * The hyperbolic tangent.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([-1, 0, 1000], [3]);
 * console.log(await tanh(x).read()); // [-0.762, 0, 1]
 * ```
 */
export const tanh: Unary = /* @__PURE__ */ definePrimitive(['x'], {
  name: 'tanh',
  dtypes: FLOAT_DTYPES,
  functions: [DECAY, TANH],
  wgsl: (_, x) => `hyperbolicTangent(${x})`,
  cpu: () => Math.tanh,
  gradient: (g, x) => [mul(g, mul(4, sigmoidSlope(mul(2, x))))],
});

/** `log(1 + t)` is `logRatio(t / (2 + t))`, which has no `1 + t` to round a small `t` away. */
const LOG_ONE_PLUS_EXP = `
  fn logOnePlusExp(x: f32) -> f32 {
    let tail = decay(abs(x));
    return select(max(x, 0.0) + logRatio(tail / (2.0 + tail)), x, isNan(x));
  }`;

/** `log(1 + eˣ)`. */
export const logOnePlusExp: Unary = /* @__PURE__ */ definePrimitive(['x'], {
  name: 'logOnePlusExp',
  dtypes: FLOAT_DTYPES,
  functions: [DECAY, LOG_RATIO, LOG_ONE_PLUS_EXP],
  wgsl: (_, x) => `logOnePlusExp(${x})`,
  cpu: () => (x) => Math.max(x, 0) + Math.log1p(Math.exp(-Math.abs(x))),
  gradient: (g, x) => [mul(g, sigmoid(x))],
});

/**
 * The normal distribution's tail beyond `a` is `exp(−a² / 2) · t · P(t)`, with `t = 1 / (1 + 0.3 a)`. These are the
 * coefficients of `P`, highest first: a minimax fit up to where the tail underflows, with a relative error of 1.3e-7.
 */
const TAIL = [
  0.0359330667, -0.158281432, 0.208215796, -0.0554021766, 0.129473555, 0.0996361849, 0.120798567, 0.119626376,
];

function normalCdfFunction(): string {
  return `
    fn normalCdf(x: f32) -> f32 {
      let t = 1.0 / (1.0 + 0.3 * abs(x));
      let tail = decay(0.5 * x * x) * t * ${TAIL.map(String).reduce((sum, next) => `fma(${sum}, t, ${next})`)};
      return select(1.0 - tail, tail, x < 0.0);
    }`;
}

const PEAK_DENSITY = 0.3989422804014327;

// GELU is compute-bound, so these two use the same exponential, which the compiler computes once. They need not
// propagate NaN: GELU multiplies them by `x`.

/** The normal distribution's density. */
export const normalDensity: Unary = /* @__PURE__ */ definePrimitive(['x'], {
  name: 'normalDensity',
  dtypes: FLOAT_DTYPES,
  functions: [DECAY],
  wgsl: (_, x) => `(${PEAK_DENSITY} * decay(0.5 * ${x} * ${x}))`,
  cpu: () => (x) => PEAK_DENSITY * Math.exp(-0.5 * x * x),
  gradient: (g, x) => [mul(g, mul(neg(x), normalDensity(x)))],
});

/** The probability that a standard normal value is below `x`. */
export const normalCdf: Unary = /* @__PURE__ */ definePrimitive(['x'], {
  name: 'normalCdf',
  dtypes: FLOAT_DTYPES,
  functions: [DECAY, /* @__PURE__ */ normalCdfFunction()],
  wgsl: (_, x) => `normalCdf(${x})`,
  cpu: () => (x) => {
    const t = 1 / (1 + 0.3 * Math.abs(x));
    const tail = Math.exp(-0.5 * x * x) * t * TAIL.reduce((sum, next) => sum * t + next);
    return x < 0 ? tail : 1 - tail;
  },
  gradient: (g, x) => [mul(g, normalDensity(x))],
});
