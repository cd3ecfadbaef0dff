import { FLOAT_DTYPES } from '@wgops/core/kernel';
import { definePrimitive } from '../generator/define.js';
import type { ElementwiseFunction } from '../generator/types.js';
import { abs, mul, sub } from './arithmetic.js';
import { equal, greaterEqual } from './comparisons.js';
import { log } from './exponential.js';
import { LIFT, LOG_RATIO, SCALE, SPECIAL_VALUES, SPLIT_LOG } from './functions.js';
import { where } from './selection.js';

/**
 * Small whole exponents multiply, so that `pow(3, 2)` is exactly 9. The rest go through the logarithm, whose whole
 * part is kept apart, since an error in the product would be a relative one in the result.
 */
const POW = `
  fn wholePower(base: f32, exponent: u32) -> f32 {
    var product = select(1.0, base, (exponent & 1u) != 0u);
    var square = base;
    for (var bit = 2u; bit <= 8u; bit *= 2u) {
      square *= square;
      product = select(product, product * square, (exponent & bit) != 0u);
    }
    return product;
  }
  fn powerOfMagnitude(base: f32, exponent: f32) -> f32 {
    if (magnitudeOf(base) == 0u || magnitudeOf(base) == 0x7f800000u) {
      return select(0.0, infinity(), (magnitudeOf(base) == 0u) == isNegative(exponent));
    }
    let parts = splitLog(base);
    let bounded = clamp(exponent, -0x1p40, 0x1p40);
    let small = bounded * parts.logOfFraction * 1.44269504;
    let power = round(fma(bounded, parts.power, small));
    let rest = fma(bounded, parts.power, -power) + small;
    return scale(exp2(clamp(rest, -1.0, 1.0)), power);
  }
  fn power(base: f32, exponent: f32) -> f32 {
    if (isNan(base) || isNan(exponent)) {
      return select(nan(), 1.0, magnitudeOf(exponent) == 0u || bitcast<u32>(base) == 0x3f800000u);
    }
    let isWhole = exponent == trunc(exponent);
    if (isWhole && exponent >= 0.0 && exponent < 16.0) { return wholePower(base, u32(exponent)); }
    if (!isWhole && isNegative(base) && magnitudeOf(base) != 0x7f800000u) { return nan(); }
    let isOdd = isWhole && exponent * 0.5 != trunc(exponent * 0.5);
    let sign = select(0u, bitcast<u32>(base) & 0x80000000u, isOdd);
    return fromBits(bitcast<u32>(powerOfMagnitude(base, exponent)) | sign);
  }`;

function power(base: number, exponent: number): number {
  // JavaScript gives NaN for these, where C gives 1.
  return base === 1 || (base === -1 && Math.abs(exponent) === Number.POSITIVE_INFINITY) ? 1 : base ** exponent;
}

/**
 * `base` to the power `exponent`, with the special cases of C's `pow`: `pow(NaN, 0)` and `pow(1, NaN)` are 1.
 *
 * @example
 * ```ts
 * const a = ctx.tensor([1, 2, 3], [3]);
 * const b = ctx.tensor([4, 2, 1], [3]);
 * console.log(await pow(a, b).read()); // [1, 4, 3]
 * console.log(await pow(a, 2).read()); // [1, 4, 9]
 * ```
 */
export const pow: ElementwiseFunction<['base', 'exponent']> = /* @__PURE__ */ definePrimitive(['base', 'exponent'], {
  name: 'pow',
  dtypes: FLOAT_DTYPES,
  functions: [SPECIAL_VALUES, LIFT, LOG_RATIO, SPLIT_LOG, SCALE, POW],
  wgsl: (_, base, exponent) => `power(${base}, ${exponent})`,
  cpu: () => power,
  // At a base of 0 the plain derivatives would be 0 · ∞. Masking the operand, not the result, keeps every order finite.
  gradient(g, base, exponent) {
    const hasReciprocal = greaterEqual(abs(base), 2 ** -126);
    const lowered = where(equal(exponent, 0), where(hasReciprocal, -1, 0), sub(exponent, 1));
    const safeBase = where(equal(base, 0), where(greaterEqual(exponent, 0), 1, base), base);
    return [mul(g, mul(exponent, pow(base, lowered))), mul(g, mul(pow(base, exponent), log(safeBase)))];
  },
});
