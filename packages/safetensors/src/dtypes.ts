// The format's dtypes. Files are little-endian, as is every platform that has WebGPU or CUDA.
import type { DType, TensorData } from '@wgops/core';

/** One of the format's dtypes. */
export interface StoredType {
  readonly bits: number;
  /** What it loads as unless told otherwise. Absent, with `decode`, if wgops cannot load it. */
  readonly dtype?: DType;
  /** Whether a tensor of `dtype` has the same bits. */
  readonly isNative?: boolean;
  readonly decode?: (bytes: ArrayBuffer) => TensorData;
}

/** A float of 8 or 16 bits, by its fields. */
interface FloatFormat {
  readonly bits: 8 | 16;
  readonly mantissaBits: number;
  readonly bias: number;
  /** Where NaN is: as in IEEE 754, with infinities; at the largest magnitude alone; or in place of −0. */
  readonly nan: 'ieee' | 'largest' | 'negativeZero';
}

function floatValue(code: number, { bits, mantissaBits, bias, nan }: FloatFormat): number {
  const signBit = 1 << (bits - 1);
  const magnitude = code & (signBit - 1);
  const sign = code & signBit ? -1 : 1;
  const exponent = magnitude >> mantissaBits;
  const mantissa = magnitude & ((1 << mantissaBits) - 1);
  if (nan === 'ieee' && exponent === (signBit - 1) >> mantissaBits) return mantissa ? Number.NaN : sign * Infinity;
  if ((nan === 'largest' && magnitude === signBit - 1) || (nan === 'negativeZero' && code === signBit)) {
    return Number.NaN;
  }
  const significand = exponent ? mantissa + (1 << mantissaBits) : mantissa;
  return sign * significand * 2 ** (Math.max(exponent, 1) - bias - mantissaBits);
}

/** A type that is decoded through a table of all its codes, which is made on first use. */
function tabulated(bits: 8 | 16, dtype: DType, codeValue: (code: number) => number): StoredType {
  let table: Float32Array | undefined;
  const decode = (bytes: ArrayBuffer): Float32Array => {
    table ??= Float32Array.from({ length: 2 ** bits }, (_, code) => codeValue(code));
    const codes = bits === 8 ? new Uint8Array(bytes) : new Uint16Array(bytes);
    const values = new Float32Array(codes.length);
    for (let at = 0; at < codes.length; at++) values[at] = table[codes[at]];
    return values;
  };
  return { bits, dtype, decode };
}

function smallFloat(dtype: DType, format: FloatFormat): StoredType {
  return tabulated(format.bits, dtype, (code) => floatValue(code, format));
}

function viewed(dtype: DType, View: { new (bytes: ArrayBuffer): TensorData; BYTES_PER_ELEMENT: number }): StoredType {
  return { bits: 8 * View.BYTES_PER_ELEMENT, dtype, decode: (bytes) => new View(bytes) };
}

function storedTypes(): ReadonlyMap<string, StoredType> {
  return new Map<string, StoredType>([
    ['F32', { ...viewed('f32', Float32Array), isNative: true }],
    ['F16', { ...smallFloat('f16', { bits: 16, mantissaBits: 10, bias: 15, nan: 'ieee' }), isNative: true }],
    ['BF16', { ...smallFloat('bf16', { bits: 16, mantissaBits: 7, bias: 127, nan: 'ieee' }), isNative: true }],
    ['I32', { ...viewed('i32', Int32Array), isNative: true }],
    ['U32', { ...viewed('u32', Uint32Array), isNative: true }],
    ['BOOL', tabulated(8, 'bool', (code) => (code ? 1 : 0))],
    ['I8', viewed('i32', Int8Array)],
    ['I16', viewed('i32', Int16Array)],
    ['I64', viewed('i32', BigInt64Array)],
    ['U8', viewed('u32', Uint8Array)],
    ['U16', viewed('u32', Uint16Array)],
    ['U64', viewed('u32', BigUint64Array)],
    ['F64', viewed('f32', Float64Array)],
    ['F8_E4M3', smallFloat('bf16', { bits: 8, mantissaBits: 3, bias: 7, nan: 'largest' })],
    ['F8_E5M2', smallFloat('bf16', { bits: 8, mantissaBits: 2, bias: 15, nan: 'ieee' })],
    ['F8_E4M3FNUZ', smallFloat('bf16', { bits: 8, mantissaBits: 3, bias: 8, nan: 'negativeZero' })],
    ['F8_E5M2FNUZ', smallFloat('bf16', { bits: 8, mantissaBits: 2, bias: 16, nan: 'negativeZero' })],
    ['F8_E8M0', tabulated(8, 'bf16', (code) => (code === 255 ? Number.NaN : 2 ** (code - 127)))],
    ['F4', { bits: 4 }],
    ['F6_E2M3', { bits: 6 }],
    ['F6_E3M2', { bits: 6 }],
    ['C64', { bits: 64 }],
  ]);
}

/** By their names in a header. wgops's own dtypes have theirs in capitals there. */
export const STORED_TYPES: ReadonlyMap<string, StoredType> = /* @__PURE__ */ storedTypes();
