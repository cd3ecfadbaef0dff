import { type DType, isFloat, isHalf } from './dtype.js';
import { argumentError } from './errors.js';
import { decodeBf16, decodeF16, encodeBf16, encodeF16 } from './half.js';

/** Values for a new tensor: a flat array or a typed array, in row-major order. */
export type TensorData = ArrayLike<number> | ArrayLike<boolean> | BigInt64Array | BigUint64Array;

/** A tensor's elements on the host: f32 for every float dtype, and a word for a bool. */
export type Elements = Float32Array | Int32Array | Uint32Array;

const INTEGER_RANGES = { i32: [-(2 ** 31), 2 ** 31 - 1], u32: [0, 2 ** 32 - 1], bool: [0, 1] };

/** Throws at the first value that `dtype` cannot hold. Floats round, but an integer is never wrapped or cut. */
export function checkValues(operator: string, data: TensorData, dtype: DType): ArrayLike<number> {
  const isBig = data instanceof BigInt64Array || data instanceof BigUint64Array;
  const values = (isBig ? Float64Array.from(data, Number) : data) as ArrayLike<number>;
  if (isFloat(dtype)) {
    const at = Array.isArray(data) ? data.findIndex((value) => typeof value !== 'number') : -1;
    if (at >= 0) throw argumentError('INVALID_ARGUMENT', operator, `data[${at}]`, 'a number', data[at]);
    return values;
  }
  const [min, max] = INTEGER_RANGES[dtype];
  for (let at = 0; at < values.length; at++) {
    const value = values[at];
    const fits = Number.isInteger(value) && value >= min && value <= max;
    if (fits || (dtype === 'bool' && typeof value === 'boolean')) continue;
    const expected = `an integer from ${min} to ${max} to fit ${dtype}`;
    throw argumentError('INVALID_ARGUMENT', operator, `data[${at}]`, expected, data[at]);
  }
  return values;
}

/** Writes `values` into `words` in the layout of `dtype`, rounding each once. */
export function encode(values: ArrayLike<number>, dtype: DType, words: Uint32Array): void {
  if (isHalf(dtype)) {
    const halves = new Uint16Array(words.buffer, words.byteOffset);
    const round = dtype === 'f16' ? encodeF16 : encodeBf16;
    for (let at = 0; at < values.length; at++) halves[at] = round(values[at]);
  } else {
    decode(words, dtype, values.length).set(values);
  }
}

/** The first `count` elements of `words`: a copy for the halves, and otherwise a view. */
export function decode(words: Uint32Array, dtype: DType, count: number): Elements {
  if (!isHalf(dtype)) {
    const View = dtype === 'f32' ? Float32Array : dtype === 'i32' ? Int32Array : Uint32Array;
    return new View(words.buffer as ArrayBuffer, words.byteOffset, count);
  }
  const halves = new Uint16Array(words.buffer, words.byteOffset, count);
  const widen = dtype === 'f16' ? decodeF16 : decodeBf16;
  const values = new Float32Array(count);
  for (let at = 0; at < count; at++) values[at] = widen(halves[at]);
  return values;
}
