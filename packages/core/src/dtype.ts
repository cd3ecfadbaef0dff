import { argumentError } from './errors.js';

/** The floating-point dtypes. The halves are storage: arithmetic on them is f32. */
export type FloatDType = 'f32' | 'f16' | 'bf16';

/** What a tensor's elements are. */
export type DType = FloatDType | 'i32' | 'u32' | 'bool';

/** The array that reading a tensor of dtype `D` gives. */
export type ArrayOf<D extends DType> = D extends FloatDType
  ? Float32Array
  : D extends 'i32'
    ? Int32Array
    : D extends 'u32'
      ? Uint32Array
      : Uint8Array;

/** The array that holds the raw bits of dtype `D`, one element each. */
export type BitsOf<D extends DType> = D extends 'f16' | 'bf16' ? Uint16Array : Uint32Array;

/** Every floating-point dtype. */
export const FLOAT_DTYPES: readonly FloatDType[] = ['f32', 'f16', 'bf16'];

/** Every dtype that has arithmetic. */
export const NUMERIC_DTYPES: readonly DType[] = ['f32', 'f16', 'bf16', 'i32', 'u32'];

/** Every dtype. */
export const DTYPES: readonly DType[] = ['f32', 'f16', 'bf16', 'i32', 'u32', 'bool'];

/** Whether `dtype` is floating point, and so can have a gradient. */
export function isFloat(dtype: DType): dtype is FloatDType {
  return dtype === 'f32' || isHalf(dtype);
}

/** Whether two elements of `dtype` share a 32-bit word. */
export function isHalf(dtype: DType): dtype is 'f16' | 'bf16' {
  return dtype === 'f16' || dtype === 'bf16';
}

/** The number of 32-bit words that `count` elements take. */
export function wordCount(dtype: DType, count: number): number {
  return isHalf(dtype) ? Math.ceil(count / 2) : count;
}

/** Throws unless `dtype` is one of `allowed`. */
export function checkDType(
  operator: string,
  argument: string,
  dtype: unknown,
  allowed: readonly DType[] = DTYPES,
): void {
  if (allowed.includes(dtype as DType)) return;
  const expected = allowed.length === 1 ? allowed[0] : `one of ${allowed.join(', ')}`;
  throw argumentError('INVALID_DTYPE', operator, argument, expected, dtype);
}
