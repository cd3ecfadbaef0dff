// An index as strides and offsets: all that the host can work out without reading the ids.
import type { ErrorCode, Shape } from '@wgops/core';
import type { Axis } from '@wgops/core/kernel';

/** What one index array adds to the key of each position. */
export interface Term {
  /** The strides of its ids, along the axes of the positions. */
  readonly ids: readonly Axis[];
  /** The axis of `x` that it indexes, for errors. */
  readonly axis: number;
  /** Valid ids are below this. */
  readonly length: number;
  /** Whether ids from `−length` to −1 are valid too, and count from the end. */
  readonly wraps: boolean;
  /** What one step along that axis adds to the key. */
  readonly weight: number;
}

/**
 * A view of `x` with the axes `[...outer, ...keyed, ...inner]`. Each position has a key, which counts through the keyed
 * axes in row-major order, and the selected elements have the shape `[...outer, ...positions, ...inner]`. An index
 * without arrays has one position, whose key is 0. Selections are reused, so a kernel may keep its plans by them.
 */
export interface Selection {
  /** The shape of `x`. */
  readonly source: Shape;
  /** The shape of the selected elements. */
  readonly shape: Shape;
  /** Where in `x` the view starts. Its strides may be negative. */
  readonly start: number;
  /** The axes that come before the positions. */
  readonly outer: readonly Axis[];
  /** The axes that index arrays choose along. */
  readonly keyed: readonly Axis[];
  /** The axes that come after the positions. */
  readonly inner: readonly Axis[];
  /** A position's key is its offset along these axes, which is zero but for `takeAlongAxis`, plus its terms. */
  readonly positions: readonly Axis[];
  /** One for each index array. */
  readonly terms: readonly Term[];
  /** Whether no two positions can have the same key. */
  readonly distinct: boolean;
}

/** The key of a position that selects nothing: it reads zeros and writes nowhere. */
export const NO_KEY: number = 0xffffffff;

export function lengthsOf(axes: readonly Axis[]): number[] {
  return axes.map(({ length }) => length);
}

/** The number of steps in a walk along `axes`. */
export function countOf(axes: readonly Axis[]): number {
  return axes.reduce((count, { length }) => count * length, 1);
}

/** The error for an index outside its axis. */
export function outOfRange(index: number, axis: number, length: number): { code: ErrorCode; detail: string } {
  return { code: 'INDEX_OUT_OF_RANGE', detail: `index ${index} is out of range for axis ${axis}, of length ${length}` };
}
