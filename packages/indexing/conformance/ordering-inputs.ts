// What the suites of sort, cumsum and nonzero share.
import type { DType, Shape } from '@wgops/core';
import { isFloat, sizeOf } from '@wgops/core/internal';
import { integers, normals } from '@wgops/testing';
import fixtures from './ordering-fixtures.json' with { type: 'json' };

export { fixtures };

const RANGES = { i32: [-(2 ** 31), 2 ** 31 - 1], u32: [0, 2 ** 32 - 1], bool: [0, 1] };

/** Unit normal floats, or integers from the dtype's whole range. */
export function randomValues(shape: Shape, dtype: DType, seed: number): number[] {
  if (isFloat(dtype)) return [...normals(sizeOf(shape), seed, { dtype })];
  return integers(sizeOf(shape), seed, RANGES[dtype][0], RANGES[dtype][1]);
}

/** The flat indices of each line along an axis. */
export function linesAlong(shape: Shape, axis: number): number[][] {
  if (shape.length === 0) return [[0]];
  const own = axis < 0 ? axis + shape.length : axis;
  const [length, stride] = [shape[own], sizeOf(shape.slice(own + 1))];
  const firsts = [...new Array(sizeOf(shape)).keys()].filter((at) => Math.floor(at / stride) % length === 0);
  return firsts.map((first) => Array.from({ length }, (_, place) => first + place * stride));
}
