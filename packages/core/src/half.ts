const float = new Float32Array(1);
const word = new Uint32Array(float.buffer);

/**
 * The f32 bits of `value`, rounded to odd: an inexact result ends in 1. Rounding that to a narrower type gives
 * what rounding `value` directly would, where going through the nearest f32 could make a false tie.
 */
function stickyBits(value: number): number {
  float[0] = value;
  const error = Math.abs(value) - Math.abs(float[0]);
  if (!error || word[0] & 1) return word[0];
  return word[0] + Math.sign(error);
}

/** The f16 nearest to `value`, ties to even, as bits. */
export function encodeF16(value: number): number {
  if (Number.isNaN(value)) return 0x7e00;
  const bits = stickyBits(value);
  const sign = (bits >>> 16) & 0x8000;
  const magnitude = bits & 0x7fffffff;
  if (magnitude >= 0x477ff000) return sign | 0x7c00;
  if (magnitude >= 0x38800000) return sign | ((magnitude - 0x38000000 + 0xfff + ((magnitude >> 13) & 1)) >> 13);
  // A subnormal counts units of 2^-24. Adding 2^52 makes the double itself round to an integer.
  return sign | (Math.abs(value) * 2 ** 24 + 2 ** 52 - 2 ** 52);
}

/** The value of f16 bits. */
export function decodeF16(bits: number): number {
  const magnitude = bits & 0x7fff;
  if (magnitude < 0x400) float[0] = magnitude * 2 ** -24;
  else word[0] = (magnitude << 13) + (magnitude < 0x7c00 ? 0x38000000 : 0x70000000);
  return bits & 0x8000 ? -float[0] : float[0];
}

/** The bf16 nearest to `value`, ties to even, as bits. */
export function encodeBf16(value: number): number {
  if (Number.isNaN(value)) return 0x7fc0;
  const bits = stickyBits(value);
  return (bits + 0x7fff + ((bits >>> 16) & 1)) >>> 16;
}

/** The value of bf16 bits. */
export function decodeBf16(bits: number): number {
  word[0] = bits << 16;
  return float[0];
}

/** The value of `dtype` that is nearest to `value`, ties to even: what a tensor made from it would hold. */
export function nearestHalf(dtype: 'f16' | 'bf16', value: number): number {
  return dtype === 'f16' ? decodeF16(encodeF16(value)) : decodeBf16(encodeBf16(value));
}
