// WGSL's `sin` and `cos` may be off by 2⁻¹¹ within [−π, π], and by anything outside it. These reduce the argument in
// integers, by Payne and Hanek's method, so they keep their relative accuracy at every finite f32.
import { FLOAT_DTYPES } from '@wgops/core/kernel';
import { definePrimitive } from '../generator/define.js';
import { mul, neg } from './arithmetic.js';
import { COS_SIN_NEAR_AXIS, SPECIAL_VALUES } from './functions.js';
import type { Unary } from './signatures.js';

/**
 * `|x|` is a 24-bit integer times a power of two. Of its product with 1 / 2π, the whole turns do not matter, and 64 bits
 * of the fraction are enough, so it is multiplied by only the 96 bits of 1 / 2π that its exponent picks.
 */
const COS_SIN = `
  // The 32 bits of 2^-32 / 2π that start \`at + 32 * skipped\` bits after the point.
  fn turnBits(at: u32, skipped: u32) -> u32 {
    const WORDS = array(0u, 0x28be60dbu, 0x9391054au, 0x7f09d5f4u, 0x7d4d3770u, 0x36d8a566u, 0x4f10e410u, 0x7f9458eau);
    let word = at / 32u + skipped;
    return (WORDS[word] << (at % 32u)) | ((WORDS[word + 1u] >> 1u) >> (31u - at % 32u));
  }
  // The high word of a product, for an \`a\` of 24 bits.
  fn highProduct(a: u32, b: u32) -> u32 {
    let middle = (a & 0xffffu) * (b >> 16u) + (((a & 0xffffu) * (b & 0xffffu)) >> 16u);
    return (a >> 16u) * (b >> 16u) + (middle >> 16u) + (((middle & 0xffffu) + (a >> 16u) * (b & 0xffffu)) >> 16u);
  }
  fn cosSin(x: f32) -> vec2f {
    let magnitude = magnitudeOf(x);
    let mantissa = (magnitude & 0x7fffffu) | 0x800000u;
    let at = max(magnitude >> 23u, 126u) - 118u;
    let middle = turnBits(at, 1u);
    // The fraction of a turn, in units of 2^-32 and of 2^-64.
    let low = mantissa * middle + highProduct(mantissa, turnBits(at, 2u));
    let high = mantissa * turnBits(at, 0u) + highProduct(mantissa, middle) + u32(low < mantissa * middle);
    let quarter = (high + 0x20000000u) >> 30u;
    // With \`low\` signed, the two words do not cancel just short of an axis.
    let units = f32(i32(high - (quarter << 30u) + (low >> 31u))) + f32(i32(low)) * 0x1p-32;
    let isSmall = magnitude < 0x3f490fdbu;
    let unit = cosSinNearAxis(select(i32(quarter), 0, isSmall), select(units * 1.46291808e-9, abs(x), isSmall));
    let sine = bitcast<f32>(bitcast<u32>(unit.y) ^ (bitcast<u32>(x) & 0x80000000u));
    return select(vec2f(unit.x, sine), vec2f(nan()), magnitude >= 0x7f800000u);
  }`;

const FUNCTIONS = [SPECIAL_VALUES, COS_SIN_NEAR_AXIS, COS_SIN];

/**
 * The sine of `x` radians: NaN for an infinity.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([0, 1, Math.PI / 2], [3]);
 * console.log(await sin(x).read()); // [0, 0.841, 1]
 * ```
 */
export const sin: Unary = /* @__PURE__ */ definePrimitive(['x'], {
  name: 'sin',
  dtypes: FLOAT_DTYPES,
  functions: FUNCTIONS,
  wgsl: (_, x) => `cosSin(${x}).y`,
  cpu: () => Math.sin,
  gradient: (g, x) => [mul(g, cos(x))],
});

/**
 * The cosine of `x` radians: NaN for an infinity.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([0, 1, Math.PI], [3]);
 * console.log(await cos(x).read()); // [1, 0.54, -1]
 * ```
 */
export const cos: Unary = /* @__PURE__ */ definePrimitive(['x'], {
  name: 'cos',
  dtypes: FLOAT_DTYPES,
  functions: FUNCTIONS,
  wgsl: (_, x) => `cosSin(${x}).x`,
  cpu: () => Math.cos,
  gradient: (g, x) => [mul(g, neg(sin(x)))],
});
