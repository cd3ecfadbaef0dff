// Typed loads and stores. Halves go through 32-bit words, so none of this needs `shader-f16`.
import { type DType, type FloatDType, isFloat, isHalf } from '../dtype.js';
import { wgsl } from './wgsl.js';

/** The WGSL type that a dtype's elements are computed in. */
export function scalarType(dtype: DType): 'f32' | 'i32' | 'u32' {
  return isFloat(dtype) ? 'f32' : dtype === 'i32' ? 'i32' : 'u32';
}

/**
 * Declares what the other functions of this file call, and `isNan(x)`, since compilers assume that `x != x` is false.
 * `pack_f16` rounds on the bits, because `pack2x16float` may truncate, and overflows to NaN on some drivers. It rounds a
 * subnormal by adding 0.5, beside which the last bit of an f32 is worth 2^-24.
 *
 * `stored_f16` and `stored_bf16` round in the same way, but use the device's own conversion if it passes a test of
 * ties, subnormals, overflow and NaN, which saves a dozen instructions an element. Only store their result: a compiler
 * may cancel that conversion against an unpacking. The test ORs in a zero from a uniform, to prevent constant folding.
 */
export const FLOAT_FUNCTIONS: string = /* @__PURE__ */ wgsl`
  fn isNan(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7fffffffu) > 0x7f800000u;
  }
  fn unpack_f16(word: u32) -> vec2f {
    return unpack2x16float(word);
  }
  fn unpack_bf16(word: u32) -> vec2f {
    return bitcast<vec2f>(vec2u(word << 16u, word & 0xffff0000u));
  }
  fn pack_f16(pair: vec2f) -> u32 {
    let bits = bitcast<vec2u>(pair);
    let magnitude = bits & vec2u(0x7fffffffu);
    let normal = min((magnitude - 0x37fff001u + ((magnitude >> vec2u(13u)) & vec2u(1u))) >> vec2u(13u), vec2u(0x7c00u));
    let subnormal = bitcast<vec2u>(abs(pair) + 0.5) - 0x3f000000u;
    let finite = select(normal, subnormal, magnitude < vec2u(0x38800000u));
    let halves = select(finite, vec2u(0x7e00u), magnitude > vec2u(0x7f800000u)) | ((bits >> vec2u(16u)) & vec2u(0x8000u));
    return halves.x | (halves.y << 16u);
  }
  fn pack_bf16(pair: vec2f) -> u32 {
    let bits = bitcast<vec2u>(pair);
    let rounded = (bits + 0x7fffu + ((bits >> vec2u(16u)) & vec2u(1u))) >> vec2u(16u);
    let halves = select(rounded, vec2u(0x7fc0u), (bits & vec2u(0x7fffffffu)) > vec2u(0x7f800000u));
    return halves.x | (halves.y << 16u);
  }
  fn packTest(a: u32, b: u32) -> u32 {
    return pack2x16float(bitcast<vec2f>(vec2u(a, b) | vec2u(params.groups >> 31u)));
  }
  fn packsToEven() -> bool {
    let ties = packTest(0x3f801000u, 0xbf803000u);
    let subnormals = packTest(0x33c00000u, 0x34200000u);
    let ends = packTest(0x477ff000u, 0xc9742400u);
    let nan = packTest(0x7fc00000u, 0u) & 0x7fffu;
    return ties == 0xbc023c00u && subnormals == 0x00020002u && ends == 0xfc007c00u && nan > 0x7c00u;
  }
  fn stored_f16(pair: vec2f) -> u32 {
    if (packsToEven()) { return pack2x16float(pair); }
    return pack_f16(pair);
  }
  fn stored_bf16(pair: vec2f) -> u32 {
    return pack_bf16(pair);
  }`;

/** Declares `load_name(index: u32)`, which reads one element from the binding `buffer`, an array of `u32`. */
export function elementLoader(name: string, dtype: DType, buffer: string = name): string {
  const type = scalarType(dtype);
  return wgsl`
    fn load_${name}(index: u32) -> ${type} {
      ${
        isHalf(dtype)
          ? `let pair = unpack_${dtype}(${buffer}[index / 2u]);\nreturn select(pair.x, pair.y, index % 2u == 1u);`
          : `return bitcast<${type}>(${buffer}[index]);`
      }
    }`;
}

/** The WGSL type that stores four elements of a float dtype. */
export function vec4Type(dtype: FloatDType): 'vec4f' | 'vec2u' {
  return dtype === 'f32' ? 'vec4f' : 'vec2u';
}

/** Declares `unpackQuad` and `packQuad`, between four stored elements and a `vec4f`. Needs `FLOAT_FUNCTIONS`. */
export function quadFunctions(dtype: FloatDType): string {
  const type = vec4Type(dtype);
  return wgsl`
    fn unpackQuad(words: ${type}) -> vec4f {
      return ${isHalf(dtype) ? `vec4f(unpack_${dtype}(words.x), unpack_${dtype}(words.y))` : 'words'};
    }
    fn packQuad(values: vec4f) -> ${type} {
      return ${isHalf(dtype) ? `vec2u(pack_${dtype}(values.xy), pack_${dtype}(values.zw))` : 'values'};
    }`;
}
