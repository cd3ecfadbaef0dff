// Keys are unsigned integers in the order of the values. All NaNs share the greatest, and both zeros share one.
import type { DType, FloatDType } from '@wgops/core';
import { isFloat, isHalf } from '@wgops/core/internal';
import { wgsl } from '@wgops/core/kernel';

const INFINITY_BITS = { f32: '0x7f800000u', f16: '0x7c00u', bf16: '0x7f80u' };

/** The greatest key of a dtype. Halves take half the passes to sort, and bools a quarter. */
export function maxKeyOf(dtype: DType): number {
  return dtype === 'bool' ? 1 : isHalf(dtype) ? 0xffff : 0xffffffff;
}

/** Declares `keyAt(index)`, from `load_x`, which must give the words of `x`. */
export function keyFunction(dtype: DType): string {
  const sign = isHalf(dtype) ? '0x8000u' : '0x80000000u';
  const ofInteger = { i32: `bits ^ ${sign}`, u32: 'bits', bool: 'min(bits, 1u)' };
  return wgsl`
    fn keyAt(index: u32) -> u32 {
      let bits = ${isHalf(dtype) ? '(load_x(index / 2u) >> (index % 2u * 16u)) & 0xffffu' : 'load_x(index)'};
      ${
        isFloat(dtype)
          ? wgsl`
            let magnitude = bits & (${sign} - 1u);
            if (magnitude > ${INFINITY_BITS[dtype]}) { return ${maxKeyOf(dtype)}u; }
            return select(${sign} + magnitude, ${sign} - magnitude, bits >= ${sign});`
          : `return ${ofInteger[dtype]};`
      }
    }`;
}

/** Declares `valueOfKey(key)`, and `LEAST_FINITE` and `GREATEST_FINITE`, which are keys. Needs `FLOAT_FUNCTIONS`. */
export function floatKeyFunctions(dtype: FloatDType): string {
  const sign = isHalf(dtype) ? '0x8000u' : '0x80000000u';
  return wgsl`
    const LEAST_FINITE = ${sign} - ${INFINITY_BITS[dtype]} + 1u;
    const GREATEST_FINITE = ${sign} + ${INFINITY_BITS[dtype]} - 1u;
    fn valueOfKey(key: u32) -> f32 {
      let bits = select(key - ${sign}, ${sign} | (${sign} - key), key < ${sign});
      return ${isHalf(dtype) ? `unpack_${dtype}(bits).x` : 'bitcast<f32>(bits)'};
    }`;
}

/** Declares `precedes(a, b)`, the order of a stable sort on (key, place) pairs. */
export const PRECEDES: string = /* @__PURE__ */ wgsl`
  fn precedes(a: vec2u, b: vec2u) -> bool {
    return a.x < b.x || (a.x == b.x && a.y < b.y);
  }`;

/** For CPU kernels: compares values as their keys compare. */
export function compareValues(a: number, b: number): number {
  return a < b ? -1 : a > b ? 1 : Number(Number.isNaN(a)) - Number(Number.isNaN(b));
}
