import { NUMERIC_DTYPES } from '@wgops/core/internal';
import { defineBuiltin, definePrimitive } from '../generator/define.js';
import type { Expression, Scalar } from '../generator/expression.js';
import type { ElementwiseFunction, NumericDType } from '../generator/types.js';
import { mul } from './arithmetic.js';
import { equal, greater, greaterEqual, less, lessEqual } from './comparisons.js';
import type { Binary } from './signatures.js';

/**
 * `a` where `condition` is true, and `b` elsewhere. The one that is not chosen has no effect, even if it is NaN.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([-2, 1, 3], [3]);
 * console.log(await where(greater(x, 0), x, -1).read()); // [-1, 1, 3]
 * ```
 */
export const where: ElementwiseFunction<[{ name: 'condition'; dtypes: ['bool'] }, 'a', 'b'], Expression, NumericDType> =
  /* @__PURE__ */ definePrimitive([{ name: 'condition', dtypes: ['bool'] }, 'a', 'b'], {
    name: 'where',
    dtypes: NUMERIC_DTYPES,
    wgsl: (_, condition, a, b) => `select(${b}, ${a}, ${condition})`,
    cpu: () => (condition, a, b) => (condition ? a : b),
    gradient(g, operand) {
      const condition = operand as unknown as Expression<'bool'>;
      return [undefined, where(condition, g, 0), where(condition, 0, g)];
    },
  });

/** WGSL's `min` and `max` drop a NaN. */
function keepingNan(builtin: string, scalar: Scalar, a: string, b: string): string {
  const plain = `${builtin}(${a}, ${b})`;
  return scalar === 'f32' ? `select(select(${plain}, ${b}, isNan(${b})), ${a}, isNan(${a}))` : plain;
}

/** The gradient goes to the operand that does not lose, and in halves to two that are equal. */
function shareOut(g: Expression, a: Expression, b: Expression, loses: typeof less): Expression[] {
  const share = where(equal(a, b), mul(g, 0.5), g);
  return [where(loses(a, b), 0, share), where(loses(b, a), 0, share)];
}

/**
 * The lesser of `a` and `b`, or NaN if either is. Equal operands get half of the gradient each.
 *
 * @example
 * ```ts
 * const a = ctx.tensor([1, 2, 3], [3]);
 * const b = ctx.tensor([4, 2, 1], [3]);
 * console.log(await minimum(a, b).read()); // [1, 2, 1]
 * console.log(await minimum(a, 2).read()); // [1, 2, 2]
 * ```
 */
export const minimum: Binary<NumericDType> = /* @__PURE__ */ definePrimitive(['a', 'b'], {
  name: 'minimum',
  dtypes: NUMERIC_DTYPES,
  wgsl: (scalar, a, b) => keepingNan('min', scalar, a, b),
  cpu: () => (a, b) => Math.min(a, b),
  gradient: (g, a, b) => shareOut(g, a, b, greater),
});

/**
 * The greater of `a` and `b`, or NaN if either is. Equal operands get half of the gradient each.
 *
 * @example
 * ```ts
 * const a = ctx.tensor([1, 2, 3], [3]);
 * const b = ctx.tensor([4, 2, 1], [3]);
 * console.log(await maximum(a, b).read()); // [4, 2, 3]
 * console.log(await maximum(a, 2).read()); // [2, 2, 3]
 * ```
 */
export const maximum: Binary<NumericDType> = /* @__PURE__ */ definePrimitive(['a', 'b'], {
  name: 'maximum',
  dtypes: NUMERIC_DTYPES,
  wgsl: (scalar, a, b) => keepingNan('max', scalar, a, b),
  cpu: () => (a, b) => Math.max(a, b),
  gradient: (g, a, b) => shareOut(g, a, b, less),
});

/**
 * `x` held between `min` and `max`, or `max` if that is the lesser. At either bound the gradient goes to `x`.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([-2, 0.5, 3], [3]);
 * console.log(await clamp(x, 0, 1).read()); // [0, 0.5, 1]
 * ```
 */
export const clamp: ElementwiseFunction<['x', 'min', 'max'], Expression, NumericDType> = /* @__PURE__ */ defineBuiltin({
  name: 'clamp',
  inputs: ['x', 'min', 'max'],
  dtypes: NUMERIC_DTYPES as readonly NumericDType[],
  formula: (x, min, max) => minimum(maximum(x, min), max),
  gradient: (g, x, min, max) => [
    where(greaterEqual(x, min), where(lessEqual(x, max), g, 0), 0),
    where(less(x, min), where(less(min, max), g, 0), 0),
    where(greater(x, max), g, where(less(max, min), g, 0)),
  ],
});
