import { add as addTensors, Tensor } from '@wgops/core';
import { NUMERIC_DTYPES } from '@wgops/core/internal';
import { FLOAT_DTYPES } from '@wgops/core/kernel';
import { definePrimitive } from '../generator/define.js';
import { SUM } from '../generator/derive.js';
import type { NumericDType } from '../generator/types.js';
import { greater, less } from './comparisons.js';
import { where } from './selection.js';
import type { Binary, Unary } from './signatures.js';

const addAny: Binary<NumericDType> = /* @__PURE__ */ definePrimitive(['a', 'b'], SUM);

/**
 * `a + b`. Integers wrap. For two tensors it is core's `add`.
 *
 * @example
 * ```ts
 * const a = ctx.tensor([1, 2, 3], [3]);
 * const b = ctx.tensor([4, 2, 1], [3]);
 * console.log(await add(a, b).read()); // [5, 4, 4]
 * console.log(await add(a, 2).read()); // [3, 4, 5]
 * ```
 */
export const add = ((a: never, b: never, options?: never): unknown =>
  (a as unknown) instanceof Tensor && (b as unknown) instanceof Tensor
    ? addTensors(a, b, options)
    : addAny(a, b, options)) as Binary<NumericDType>;

/**
 * `a − b`. Integers wrap.
 *
 * @example
 * ```ts
 * const a = ctx.tensor([1, 2, 3], [3]);
 * const b = ctx.tensor([4, 2, 1], [3]);
 * console.log(await sub(a, b).read()); // [-3, 0, 2]
 * console.log(await sub(a, 2).read()); // [-1, 0, 1]
 * ```
 */
export const sub: Binary<NumericDType> = /* @__PURE__ */ definePrimitive(['a', 'b'], {
  name: 'sub',
  dtypes: NUMERIC_DTYPES,
  wgsl: (_, a, b) => `${a} - ${b}`,
  cpu: () => (a, b) => a - b,
  gradient: (g) => [g, neg(g)],
});

/**
 * `a · b`. Integers wrap.
 *
 * @example
 * ```ts
 * const a = ctx.tensor([1, 2, 3], [3]);
 * const b = ctx.tensor([4, 2, 1], [3]);
 * console.log(await mul(a, b).read()); // [4, 4, 3]
 * console.log(await mul(a, 2).read()); // [2, 4, 6]
 * ```
 */
export const mul: Binary<NumericDType> = /* @__PURE__ */ definePrimitive(['a', 'b'], {
  name: 'mul',
  dtypes: NUMERIC_DTYPES,
  wgsl: (_, a, b) => `${a} * ${b}`,
  cpu: (scalar) => (scalar === 'f32' ? (a, b) => a * b : Math.imul),
  gradient: (g, a, b) => [mul(g, b), mul(g, a)],
});

/** A GPU multiplies by the reciprocal, which for the largest divisors is subnormal, and so may be taken for zero. */
const DIVIDE = `
  fn divide(a: f32, b: f32) -> f32 {
    let scale = select(1.0, 0.25, abs(b) > 0x1p126);
    return (a * scale) / (b * scale);
  }`;

/**
 * `a / b`.
 *
 * @example
 * ```ts
 * const a = ctx.tensor([1, 2, 3], [3]);
 * const b = ctx.tensor([4, 2, 1], [3]);
 * console.log(await div(a, b).read()); // [0.25, 1, 3]
 * console.log(await div(a, 2).read()); // [0.5, 1, 1.5]
 * ```
 */
export const div: Binary = /* @__PURE__ */ definePrimitive(['a', 'b'], {
  name: 'div',
  dtypes: FLOAT_DTYPES,
  functions: [DIVIDE],
  wgsl: (_, a, b) => `divide(${a}, ${b})`,
  cpu: () => (a, b) => a / b,
  gradient: (g, a, b) => [div(g, b), neg(mul(g, div(div(a, b), b)))],
});

/**
 * `−x`. Integers wrap.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([-2, 3], [2]);
 * console.log(await neg(x).read()); // [2, -3]
 * ```
 */
export const neg: Unary<NumericDType> = /* @__PURE__ */ definePrimitive(['x'], {
  name: 'neg',
  dtypes: NUMERIC_DTYPES,
  wgsl: (scalar, x) => (scalar === 'u32' ? `0u - ${x}` : `-${x}`),
  cpu: () => (x) => -x,
  gradient: (g) => [neg(g)],
});

/**
 * `|x|`. Its gradient at 0 is 0.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([-2, 0, 3], [3]);
 * console.log(await abs(x).read()); // [2, 0, 3]
 * ```
 */
export const abs: Unary<NumericDType> = /* @__PURE__ */ definePrimitive(['x'], {
  name: 'abs',
  dtypes: NUMERIC_DTYPES,
  wgsl: (_, x) => `abs(${x})`,
  cpu: () => Math.abs,
  gradient: (g, x) => [where(greater(x, 0), g, where(less(x, 0), neg(g), 0))],
});
