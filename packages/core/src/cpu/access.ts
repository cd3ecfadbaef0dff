import type { Context } from '../context.js';
import { isHalf } from '../dtype.js';
import { decode, type Elements, encode } from '../encoding.js';
import type { ErrorCode } from '../errors.js';
import { memoryOf, type Tensor } from '../tensor.js';
import type { CpuBackend } from './backend.js';

/** For CPU kernels: a tensor's elements, with halves widened to f32. Do not write to them. */
export function loadElements(tensor: Tensor): Elements {
  return decode(memoryOf(tensor), tensor.dtype, tensor.size);
}

/** For CPU kernels: sets a tensor's elements, rounding each once. */
export function storeElements(tensor: Tensor, values: ArrayLike<number>): void {
  encode(values, tensor.dtype, memoryOf(tensor));
}

/** For CPU kernels that only move elements: a view of their bits, so that a copy keeps every NaN as it is. */
export function bitsOf(tensor: Tensor): Uint16Array | Uint32Array {
  const words = memoryOf<Uint32Array>(tensor);
  return isHalf(tensor.dtype) ? new Uint16Array(words.buffer, words.byteOffset, tensor.size) : words;
}

/** For CPU kernels: reports a fault in the data. As on a GPU, it surfaces in `sync` and in reads of the results. */
export function raiseFault(context: Context, code: ErrorCode, detail: string): void {
  (context.engine as CpuBackend).raise(code, detail);
}
