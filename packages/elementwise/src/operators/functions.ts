// WGSL promises little of its own functions: nothing for infinities, NaN or overflow, and near 1 only an absolute
// error for `log`. These call a builtin only on arguments that it is good for, and decide the rest by the bits.

export const SPECIAL_VALUES = `
  fn infinity() -> f32 {
    return fromBits(0x7f800000u);
  }
  fn nan() -> f32 {
    return fromBits(0x7fc00000u);
  }
  fn magnitudeOf(x: f32) -> u32 {
    return bitcast<u32>(x) & 0x7fffffffu;
  }
  fn isNegative(x: f32) -> bool {
    return bitcast<u32>(x) > 0x80000000u;
  }`;

/** `fraction · 2^power`, for a fraction near 1 and a whole power. Two factors reach the powers that one cannot. */
export const SCALE = `
  fn scale(fraction: f32, power: f32) -> f32 {
    let whole = i32(clamp(power, -200.0, 200.0));
    let half = whole >> 1u;
    return bitcast<f32>(bitcast<i32>(fraction) + (half << 23u)) * bitcast<f32>((whole - half + 127) << 23u);
  }`;

/**
 * `x` may be infinite, so it is clamped to ±110 on its bits. ln 2 is in two parts, the first so short that its product
 * with `power` is exact.
 */
export const EXP = `
  fn exponential(x: f32) -> f32 {
    let bounded = bitcast<f32>(min(bitcast<u32>(min(bitcast<i32>(x), 0x42dc0000)), 0xc2dc0000u));
    let power = round(bounded * 1.44269504);
    let rest = fma(power, 2.12194440e-4, fma(power, -0.693359375, bounded));
    return select(scale(exp(rest), power), x, isNan(x));
  }`;

/** `exp(−a)` for `a` of at least 0, in a third of the instructions of `EXP`. Its error grows as `a / 2` ulps. */
export const DECAY = `
  fn decay(a: f32) -> f32 {
    return select(exp(-a), 0.0, a > 87.3);
  }`;

/** `log((1 + s) / (1 − s))` for `|s|` up to 1/3: a minimax fit, with a relative error of 5e-9. */
export const LOG_RATIO = `
  fn logRatio(s: f32) -> f32 {
    let square = s * s;
    return 2.0 * (s + s * square * (0.333332081 + square * (0.200107659 + square * (0.140008587 + square * 0.140062431))));
  }`;

/** A GPU may take a subnormal for zero. Its bits are its value in units of 2^-149, so this gives it times 2^150. */
export const LIFT = `
  fn isSubnormal(x: f32) -> bool {
    return magnitudeOf(x) < 0x00800000u;
  }
  fn lift(x: f32) -> f32 {
    return select(abs(x), f32(2u * magnitudeOf(x)), isSubnormal(x));
  }`;

/** For a finite `x` other than 0, `|x| = 2^power · fraction` with the fraction from √½ to √2. */
export const SPLIT_LOG = `
  struct SplitLog {
    power: f32,
    logOfFraction: f32,
  }
  fn splitLog(x: f32) -> SplitLog {
    let bits = bitcast<i32>(lift(x));
    let power = (bits - 0x3f3504f3) >> 23u;
    let fraction = bitcast<f32>(bits - (power << 23u));
    return SplitLog(f32(power - select(0, 150, isSubnormal(x))), logRatio((fraction - 1.0) / (fraction + 1.0)));
  }`;

/** For a function of the non-negative numbers: `inside`, but its own values at the ends, and NaN beyond them. */
export const AT_ENDS = `
  fn atEnds(x: f32, inside: f32, atZero: f32, atInfinity: f32) -> f32 {
    let ends = select(select(inside, atInfinity, magnitudeOf(x) == 0x7f800000u), atZero, magnitudeOf(x) == 0u);
    return select(ends, nan(), isNan(x) | isNegative(x));
  }`;

/** The cosine and sine of `quarter` right angles and `a` radians, for `|a|` up to π / 4, by their Taylor series. */
export const COS_SIN_NEAR_AXIS = `
  fn cosSinNearAxis(quarter: i32, a: f32) -> vec2f {
    let s = a * a;
    let cosine = 1.0 + s * (-1.0 / 2.0 + s * (1.0 / 24.0 + s * (-1.0 / 720.0 + s * (1.0 / 40320.0))));
    let sine = a + a * s * (-1.0 / 6.0 + s * (1.0 / 120.0 + s * (-1.0 / 5040.0 + s * (1.0 / 362880.0))));
    let near = select(vec2f(cosine, sine), vec2f(-sine, cosine), (quarter & 1) != 0);
    return select(near, -near, (quarter & 2) != 0);
  }`;

/** The same for an angle in units of 2⁻³² of a turn. Needs `COS_SIN_NEAR_AXIS`. */
export const COS_SIN_OF_TURN = `
  fn cosSinOfTurn(units: i32) -> vec2f {
    let quarter = (units + 0x20000000) >> 30u;
    return cosSinNearAxis(quarter, f32(units - (quarter << 30u)) * 1.46291808e-9);
  }`;
