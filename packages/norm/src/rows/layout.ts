import type { Shape } from '@wgops/core';
import { sizeOf } from '@wgops/core/internal';

/**
 * A tensor seen as `[outer, length, inner]`, whose rows run along the middle axis. Row `o * inner + i` starts at
 * `o * length * inner + i`, and its elements are `inner` apart.
 */
export interface RowLayout {
  readonly outer: number;
  readonly length: number;
  readonly inner: number;
}

/** The rows that run along the axes from `start` up to but not including `end`. */
export function layoutOf(shape: Shape, start: number, end: number): RowLayout {
  return {
    outer: sizeOf(shape.slice(0, start)),
    length: sizeOf(shape.slice(start, end)),
    inner: sizeOf(shape.slice(end)),
  };
}

/** `count` rows that lie one after another. */
export function contiguous(count: number, length: number): RowLayout {
  return { outer: count, length, inner: 1 };
}

export function rowCount({ outer, inner }: RowLayout): number {
  return outer * inner;
}

/** Rows, and what each result of reducing them covers. */
export interface Rows {
  readonly layout: RowLayout;
  /** If given, the rows are `count` blocks of `rows` each, and result `m` covers row `m` of every block. */
  readonly blocks?: { readonly count: number; readonly rows: number };
}

/** The rows that reduce `outer` and `inner`, and leave a result for each place along the middle axis. */
export function across({ outer, length, inner }: RowLayout): Rows {
  if (inner === 1) return { layout: { outer: 1, length: outer, inner: length } };
  return { layout: contiguous(outer * length, inner), blocks: { count: outer, rows: length } };
}
