// Host arithmetic for the answers, written by coordinates and with none of the library's strides.
import type { FloatDType, Shape } from '@wgops/core';

/** The coordinates of every element, in row-major order. */
export function coordinatesOf(shape: Shape): number[][] {
  return shape.reduce<number[][]>(
    (heads, length) => heads.flatMap((head) => Array.from({ length }, (_, at) => [...head, at])),
    [[]],
  );
}

/** The element at these coordinates, of a shape that is broadcast to theirs. */
export function indexIn(shape: Shape, coordinates: readonly number[]): number {
  const own = coordinates.slice(coordinates.length - shape.length);
  return shape.reduce((index, length, axis) => index * length + (length === 1 ? 0 : own[axis]), 0);
}

const ROUNDING = { f32: 0, f16: 2 ** -11, bf16: 2 ** -8 };

/**
 * The relative error of f32 sums of this many random terms, and of one rounding to `dtype`. Errors add as a random walk,
 * and a matrix unit may truncate, so each step is allowed a whole unit in the last place.
 */
export function toleranceOf(dtype: FloatDType, terms: number): number {
  return ROUNDING[dtype] + 2 ** -23 * (4 + Math.sqrt(terms));
}
