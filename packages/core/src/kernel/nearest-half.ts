import { decodeBf16, decodeF16, encodeBf16, encodeF16 } from '../half.js';

/** The value of `dtype` that is nearest to `value`, ties to even: what a tensor made from it would hold. */
export function nearestHalf(dtype: 'f16' | 'bf16', value: number): number {
  return dtype === 'f16' ? decodeF16(encodeF16(value)) : decodeBf16(encodeBf16(value));
}
