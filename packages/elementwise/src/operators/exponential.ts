import { FLOAT_DTYPES } from '@wgops/core/kernel';
import { definePrimitive } from '../generator/define.js';
import { div, mul } from './arithmetic.js';
import { AT_ENDS, EXP, LIFT, LOG_RATIO, SCALE, SPECIAL_VALUES, SPLIT_LOG } from './functions.js';
import type { Unary } from './signatures.js';

/**
 * `eˣ`.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([0, 1, -Infinity], [3]);
 * console.log(await exp(x).read()); // [1, 2.718, 0]
 * ```
 */
export const exp: Unary = /* @__PURE__ */ definePrimitive(['x'], {
  name: 'exp',
  dtypes: FLOAT_DTYPES,
  functions: [SCALE, EXP],
  wgsl: (_, x) => `exponential(${x})`,
  cpu: () => Math.exp,
  gradient: (g, x) => [mul(g, exp(x))],
});

const LOG = `
  fn logarithm(x: f32) -> f32 {
    let parts = splitLog(x);
    return atEnds(x, fma(parts.power, 0.693147181, parts.logOfFraction), -infinity(), infinity());
  }`;

/**
 * The natural logarithm: −∞ at 0, and NaN below.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([1, 2, 0], [3]);
 * console.log(await log(x).read()); // [0, 0.693, -Infinity]
 * ```
 */
export const log: Unary = /* @__PURE__ */ definePrimitive(['x'], {
  name: 'log',
  dtypes: FLOAT_DTYPES,
  functions: [SPECIAL_VALUES, LIFT, LOG_RATIO, SPLIT_LOG, AT_ENDS, LOG],
  wgsl: (_, x) => `logarithm(${x})`,
  cpu: () => Math.log,
  gradient: (g, x) => [div(g, x)],
});

/**
 * `√x`: NaN below 0.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([4, 2], [2]);
 * console.log(await sqrt(x).read()); // [2, 1.414]
 * ```
 */
export const sqrt: Unary = /* @__PURE__ */ definePrimitive(['x'], {
  name: 'sqrt',
  dtypes: FLOAT_DTYPES,
  functions: [SPECIAL_VALUES, LIFT, AT_ENDS],
  wgsl: (_, x) => `atEnds(${x}, sqrt(lift(${x})) * select(1.0, 0x1p-75, isSubnormal(${x})), ${x}, ${x})`,
  cpu: () => Math.sqrt,
  gradient: (g, x) => [mul(g, mul(0.5, rsqrt(x)))],
});

const RSQRT = `
  fn reciprocalRoot(x: f32) -> f32 {
    let inside = inverseSqrt(lift(x)) * select(1.0, 0x1p75, isSubnormal(x));
    return atEnds(x, inside, fromBits(bitcast<u32>(x) | 0x7f800000u), 0.0);
  }`;

/**
 * `1 / √x`: ∞ at 0, and NaN below.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([4, 2], [2]);
 * console.log(await rsqrt(x).read()); // [0.5, 0.707]
 * ```
 */
export const rsqrt: Unary = /* @__PURE__ */ definePrimitive(['x'], {
  name: 'rsqrt',
  dtypes: FLOAT_DTYPES,
  functions: [SPECIAL_VALUES, LIFT, AT_ENDS, RSQRT],
  wgsl: (_, x) => `reciprocalRoot(${x})`,
  cpu: () => (x) => 1 / Math.sqrt(x),
  gradient(g, x) {
    const root = rsqrt(x);
    return [mul(g, mul(mul(mul(-0.5, root), root), root))];
  },
});
