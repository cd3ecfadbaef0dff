// The `Value` that a segmented reduction works in: its arithmetic, loads and stores.
import { type DType, isHalf } from '../../../dtype.js';
import { elementLoader, scalarType } from '../../access.js';
import { wgsl } from '../../wgsl.js';

export interface Arithmetic {
  readonly type: 'f32' | 'i32' | 'u32';
  readonly combine: 'sum' | 'max';
}

const LEAST_BITS = { f32: '0xff800000u', i32: '0x80000000u', u32: '0u' };

function valueType(type: string, vector: number): string {
  return vector === 1 ? type : `vec4<${type}>`;
}

/** Declares `Value`, `noTerms()` and `combineValues(a, b)`. */
export function valueFunctions({ type, combine }: Arithmetic, vector: number): string {
  const words = valueType('u32', vector);
  const isNan = (x: string): string => `(bitcast<${words}>(${x}) & ${words}(0x7fffffffu)) > ${words}(0x7f800000u)`;
  // WGSL's `max` is indeterminate for −∞. As i32, the bits of two floats are in their order unless both are negative.
  const bits = (x: string): string => `bitcast<${valueType('i32', vector)}>(${x})`;
  const isLess = `(${bits('a')} < ${bits('b')}) != ((${bits('a')} & ${bits('b')}) < ${valueType('i32', vector)}())`;
  const greater =
    type === 'f32' ? `select(select(a, b, (${isLess}) | (${isNan('b')})), a, ${isNan('a')})` : 'max(a, b)';
  return wgsl`
    alias Value = ${valueType(type, vector)};
    fn noTerms() -> Value {
      // A constant may not be infinite.
      let bits = ${combine === 'sum' ? '0u' : LEAST_BITS[type]};
      return Value(bitcast<${type}>(bits));
    }
    fn combineValues(a: Value, b: Value) -> Value {
      return ${combine === 'sum' ? 'a + b' : greater};
    }`;
}

/** The element type of a binding that is read or written a value at a time. */
export function storedType(dtype: DType, vector: number): string {
  return vector === 1 ? 'u32' : isHalf(dtype) ? 'vec2u' : 'vec4u';
}

/** Declares `load_name(index)`, which reads the value that starts at an element. */
export function valueLoader(name: string, dtype: DType, vector: number): string {
  if (vector === 1) return elementLoader(name, dtype);
  const type = valueType(scalarType(dtype), vector);
  return wgsl`
    fn load_${name}(index: u32) -> ${type} {
      let words = ${name}[index / 4u];
      return ${isHalf(dtype) ? `vec4f(unpack_${dtype}(words.x), unpack_${dtype}(words.y))` : `bitcast<${type}>(words)`};
    }`;
}

/** The variable `value` as its `storedType`. Halves must come in whole words. */
export function packValue(value: string, dtype: DType, vector: number): string {
  return isHalf(dtype)
    ? `vec2u(stored_${dtype}(${value}.xy), stored_${dtype}(${value}.zw))`
    : `bitcast<${storedType(dtype, vector)}>(${value})`;
}
