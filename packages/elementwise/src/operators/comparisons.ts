// A compiler may assume that there is no NaN, and turn `!(a < b)` into `a >= b`. So each comparison asks the bits.
import { NUMERIC_DTYPES } from '@wgops/core/internal';
import { roundComparand } from '../generator/comparands.js';
import { definePrimitive } from '../generator/define.js';
import type { Scalar } from '../generator/expression.js';
import type { Comparison } from './signatures.js';

function ordered(scalar: Scalar, a: string, relation: string, b: string): string {
  return `(${a} ${relation} ${b})${scalar === 'f32' ? ` & !isNan(${a}) & !isNan(${b})` : ''}`;
}

function comparison(name: string, relation: string, holds: (a: number, b: number) => boolean): Comparison {
  const wgsl = (scalar: Scalar, a: string, b: string): string =>
    relation === '!=' ? `!(${ordered(scalar, a, '==', b)})` : ordered(scalar, a, relation, b);
  const cpu = () => (a: number, b: number) => Number(holds(a, b));
  return definePrimitive(['a', 'b'], { name, dtypes: NUMERIC_DTYPES, wgsl, cpu }, 'bool', roundComparand);
}

/**
 * `a = b`. NaN equals nothing.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([1, 2, 3], [3]);
 * console.log(await equal(x, 2).read()); // [0, 1, 0]
 * ```
 */
export const equal: Comparison = /* @__PURE__ */ comparison('equal', '==', (a, b) => a === b);

/**
 * `a ≠ b`. It is true where either is NaN.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([1, 2, 3], [3]);
 * console.log(await notEqual(x, 2).read()); // [1, 0, 1]
 * ```
 */
export const notEqual: Comparison = /* @__PURE__ */ comparison('notEqual', '!=', (a, b) => a !== b);

/**
 * `a < b`. It is false where either is NaN.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([1, 2, 3], [3]);
 * console.log(await less(x, 2).read()); // [1, 0, 0]
 * ```
 */
export const less: Comparison = /* @__PURE__ */ comparison('less', '<', (a, b) => a < b);

/**
 * `a ≤ b`. It is false where either is NaN.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([1, 2, 3], [3]);
 * console.log(await lessEqual(x, 2).read()); // [1, 1, 0]
 * ```
 */
export const lessEqual: Comparison = /* @__PURE__ */ comparison('lessEqual', '<=', (a, b) => a <= b);

/**
 * `a > b`. It is false where either is NaN.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([1, 2, 3], [3]);
 * console.log(await greater(x, 2).read()); // [0, 0, 1]
 * ```
 */
export const greater: Comparison = /* @__PURE__ */ comparison('greater', '>', (a, b) => a > b);

/**
 * `a ≥ b`. It is false where either is NaN.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([1, 2, 3], [3]);
 * console.log(await greaterEqual(x, 2).read()); // [0, 1, 1]
 * ```
 */
export const greaterEqual: Comparison = /* @__PURE__ */ comparison('greaterEqual', '>=', (a, b) => a >= b);
