// For kernels that only move elements. They copy bits, so one shader serves many dtypes and a NaN keeps its payload.
import { type DType, isHalf } from '../dtype.js';

/** The size of a unit, which is what one load moves. */
export type UnitBytes = 2 | 4 | 8 | 16;

/** The size of an element. */
export function elementBytes(dtype: DType): 2 | 4 {
  return isHalf(dtype) ? 2 : 4;
}

/** The first of `sizes` that divides each of `counts`, which are lengths or strides in elements of `dtype`. */
export function widestUnit(dtype: DType, counts: readonly number[], sizes: readonly UnitBytes[] = [16, 4]): UnitBytes {
  return sizes.find((bytes) => counts.every((count) => (count * elementBytes(dtype)) % bytes === 0)) ?? 2;
}

/** The element type of a binding that is read or written in units. Lone halves are picked out of words. */
export function unitType(bytes: UnitBytes): string {
  return bytes > 4 ? `vec${bytes / 4}u` : 'u32';
}

/** WGSL for a unit of such a binding. `index` is a variable. */
export function loadUnit(bytes: UnitBytes, binding: string, index: string): string {
  return bytes === 2 ? `extractBits(${binding}[${index} / 2u], ${index} % 2u * 16u, 16u)` : `${binding}[${index}]`;
}
