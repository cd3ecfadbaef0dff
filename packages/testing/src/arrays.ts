// Host arithmetic for the answers, written by coordinates and with none of the library's strides.
import type { DType, FloatDType, Shape } from '@wgops/core';
import { integers, normals, roundTo } from './random.js';

export type NumericDType = Exclude<DType, 'bool'>;

export const NUMERIC_DTYPES: readonly NumericDType[] = ['f32', 'f16', 'bf16', 'i32', 'u32'];

export function isFloat(dtype: DType): dtype is FloatDType {
  return dtype === 'f32' || dtype === 'f16' || dtype === 'bf16';
}

export function sizeOf(shape: Shape): number {
  return shape.reduce((size, length) => size * length, 1);
}

/** Unit normal floats, or integers from the dtype's whole range, so that their sums wrap. */
export function randomValues(shape: Shape, dtype: NumericDType, seed: number): number[] {
  if (isFloat(dtype)) return [...normals(sizeOf(shape), seed, { dtype })];
  const min = dtype === 'i32' ? -(2 ** 31) : 0;
  return integers(sizeOf(shape), seed, min, min + 2 ** 32 - 1);
}

/** An exact result as `dtype` holds it. */
export function narrow(dtype: NumericDType, value: number): number {
  if (isFloat(dtype)) return roundTo(dtype, Math.fround(value));
  return dtype === 'i32' ? value | 0 : value >>> 0;
}

/** For each element of a tensor of shape `to`, the element of one of shape `from` that is broadcast there. */
export function broadcastSources(from: Shape, to: Shape): number[] {
  const padded = [...new Array(to.length - from.length).fill(1), ...from];
  return to.reduce<number[]>(
    (sources, length, axis) =>
      sources.flatMap((outer) =>
        Array.from({ length }, (_, at) => outer * padded[axis] + (padded[axis] === 1 ? 0 : at)),
      ),
    [0],
  );
}

/** The exact sums that undo a broadcast from `to` up to `from`. */
export function sumsOf(values: readonly number[], from: Shape, to: Shape): number[] {
  const sums = new Array(sizeOf(to)).fill(0);
  for (const [at, target] of broadcastSources(to, from).entries()) sums[target] += values[at];
  return sums;
}

/** A sum in f32 of unit normal terms, then one rounding of half a unit in the last place. */
export const SUM_TOLERANCE: Readonly<Record<NumericDType, number>> = {
  f32: 1e-6,
  f16: 2 ** -11 + 1e-6,
  bf16: 2 ** -8 + 1e-6,
  i32: 0,
  u32: 0,
};
