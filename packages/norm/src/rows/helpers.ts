import { wgsl } from '@wgops/core/kernel';
import { UNIT_FUNCTIONS } from './rescaling.js';

/** WGSL leaves arithmetic and comparisons on NaN and the infinities indeterminate, so these work on the bits. */
const SPECIAL_VALUES = /* @__PURE__ */ wgsl`
  fn isZero(x: f32) -> bool {
    return (bitcast<u32>(x) << 1u) == 0u;
  }
  fn isFinite(x: f32) -> bool {
    return (bitcast<u32>(x) << 1u) < 0xff000000u;
  }
  fn isMinusInfinity(x: f32) -> bool {
    return bitcast<u32>(x) == 0xff800000u;
  }
  fn nanIf(condition: bool, value: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(value) | select(0u, 0x7fc00000u, condition));
  }
  // Built-in functions may turn a NaN into a number.
  fn keepNan(source: f32, value: f32) -> f32 {
    return nanIf(isNan(source), value);
  }
  // An infinite divisor would turn a row into zeros, which nobody would notice.
  fn ifFinite(source: f32, value: f32) -> f32 {
    return nanIf(!isFinite(source), value);
  }
  fn infinityIf(condition: bool, value: f32) -> f32 {
    return bitcast<f32>(select(bitcast<u32>(value), 0x7f800000u, condition && !isNan(value)));
  }`;

const BARRIERS = /* @__PURE__ */ wgsl`
  // An optimisation barrier: adds a zero from a uniform to the bits, so that fast math cannot reassociate across it.
  fn opaque(x: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(x) + (params.groups >> 31u));
  }
  // x * scale in one instruction, whose scale no compiler can merge with a later factor. Adding -0 changes nothing.
  fn scaled(x: f32, scale: f32) -> f32 {
    return fma(x, scale, bitcast<f32>(0x80000000u + (params.groups >> 31u)));
  }`;

const EXPONENTIALS = /* @__PURE__ */ wgsl`
  // exp(exponent), where exponent <= x - maximum and the maximum is finite. If x is minus infinity, or so low that the
  // difference could overflow, it gives 0. That is below -128 for a positive maximum, and else below the least finite
  // f32. As u32, the bits of negative floats rise as their values fall.
  fn expUnlessMasked(exponent: f32, x: f32, maximum: f32) -> f32 {
    let lowest = select(0xc3000000u, 0xff7fffffu, bitcast<i32>(maximum) < 0);
    return select(exp(exponent), opaque(0.0), bitcast<u32>(x) > lowest);
  }
  fn expFrom(x: f32, maximum: f32) -> f32 {
    return expUnlessMasked(x - maximum, x, maximum);
  }`;

/** The functions that every formula may call, beside `isNan`. */
export const HELPERS: string = /* @__PURE__ */ wgsl`${[SPECIAL_VALUES, BARRIERS, EXPONENTIALS, UNIT_FUNCTIONS]}`;
