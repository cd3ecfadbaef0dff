// Sparse tensors on the host, as lists of coordinates. The answers are worked out from these, one entry at a time.
import type { Context, DType, FloatDType, Shape, Tensor } from '@wgops/core';
import {
  type Expected,
  integers,
  isFloat,
  type Results,
  randomValues as randomNumbers,
  SUM_TOLERANCE,
  sizeOf,
} from '@wgops/testing';
import { cooTensor, csrTensor, type SparseLayout, type SparseTensor } from '../src/index.js';

export const FLOATS: readonly FloatDType[] = ['f32', 'f16', 'bf16'];
export const LAYOUTS: readonly SparseLayout[] = ['coo', 'csr'];

export interface HostPattern {
  /** The lengths of the sparse axes. */
  readonly shape: Shape;
  /** Each entry's coordinates. */
  readonly entries: readonly (readonly number[])[];
}

export const range = (length: number): number[] => Array.from({ length }, (_, at) => at);

/** The row-major number of a place. */
export function placeOf(shape: Shape, coordinates: readonly number[]): number {
  return shape.reduce((outer, length, axis) => outer * length + coordinates[axis], 0);
}

export function compareEntries(a: readonly number[], b: readonly number[]): number {
  return a.map((coordinate, axis) => coordinate - b[axis]).find(Boolean) ?? 0;
}

/** Entries at random places, in random order, so that some may repeat. */
export function scattered(shape: Shape, nnz: number, seed: number = 0): HostPattern {
  const axes = shape.map((length, axis) => integers(nnz, 100 * seed + axis, 0, length - 1));
  return { shape, entries: range(nnz).map((entry) => axes.map((axis) => axis[entry])) };
}

/** `pattern` with `count` more entries that have this coordinate on this axis. */
export function withHub(pattern: HostPattern, axis: number, coordinate: number, count: number): HostPattern {
  const hub = scattered(pattern.shape, count, 7 + axis).entries.map((entry) => entry.with(axis, coordinate));
  return { ...pattern, entries: [...pattern.entries, ...hub] };
}

/** `pattern` without the entries that have this coordinate on this axis. */
export function without(pattern: HostPattern, axis: number, coordinate: number): HostPattern {
  return { ...pattern, entries: pattern.entries.filter((entry) => entry[axis] !== coordinate) };
}

/** The distinct places of `pattern`, in row-major order. */
export function coalesced({ shape, entries }: HostPattern): HostPattern {
  const sorted = entries.toSorted(compareEntries);
  return { shape, entries: sorted.filter((entry, at) => at === 0 || compareEntries(entry, sorted[at - 1]) !== 0) };
}

/** `pattern` in an order that `layout` can store: CSR has its entries row by row, though not column by column. */
export function storedAs(layout: SparseLayout, pattern: HostPattern): HostPattern {
  if (layout === 'coo') return pattern;
  return { ...pattern, entries: pattern.entries.toSorted((a, b) => compareEntries(a.slice(0, -1), b.slice(0, -1))) };
}

/** The index arrays of a pattern that is `storedAs` this layout, flat. */
export function indexArrays(layout: SparseLayout, { shape, entries }: HostPattern): Record<string, number[]> {
  if (layout === 'coo') return { indices: shape.flatMap((_, axis) => entries.map((entry) => entry[axis])) };
  const [items, rows] = [sizeOf(shape.slice(0, -2)), shape[shape.length - 2]];
  const crows = new Array<number>(items * (rows + 1)).fill(0);
  for (const entry of entries) crows[placeOf([...shape.slice(0, -2), rows + 1], entry) + 1]++;
  for (const at of crows.keys()) if (at % (rows + 1) > 0) crows[at] += crows[at - 1];
  return { crows, cols: entries.map((entry) => entry[entry.length - 1]) };
}

/** A sparse tensor with these `values`. Its indices are given as arrays, or as tensors if `onDevice`. */
export function sparseTensor<D extends DType>(
  layout: SparseLayout,
  pattern: HostPattern,
  values: Tensor<D>,
  onDevice: boolean = false,
): SparseTensor<D> {
  const { context } = values;
  const { shape, entries } = pattern;
  const { indices, crows, cols } = indexArrays(layout, pattern);
  if (layout === 'coo') {
    const given = onDevice
      ? context.tensor(indices, [shape.length, entries.length], 'i32')
      : shape.map((_, axis) => entries.map((entry) => entry[axis]));
    return cooTensor(given, values, [...shape, ...values.shape.slice(1)]);
  }
  const [offsets, columns] = [crows, cols].map((data) =>
    onDevice ? context.tensor(data, [data.length], 'i32') : data,
  );
  return csrTensor(offsets, columns, values, shape);
}

/** A mask whose values are all zero, since they must not matter. */
export function maskOf(context: Context, layout: SparseLayout, pattern: HostPattern, dense: Shape = []): SparseTensor {
  return sparseTensor(layout, pattern, context.zeros([pattern.entries.length, ...dense], 'bool'));
}

/** What the indices of a result on `pattern` must be. */
export function expectedIndices(layout: SparseLayout, pattern: HostPattern): Record<string, Expected> {
  const arrays = Object.entries(indexArrays(layout, pattern));
  return Object.fromEntries(arrays.map(([name, values]) => [name, { values, dtype: 'i32' }]));
}

export function partsOf({ values, indices, crows, cols, shape }: SparseTensor): Results {
  return { values, indices, crows, cols, shape };
}

/** Unit normal floats, bools, or integers from the dtype's whole range, so that their sums wrap. */
export function randomValues(count: number, dtype: DType, seed: number): number[] {
  return dtype === 'bool' ? integers(count, seed, 0, 1) : randomNumbers([count], dtype, seed);
}

/** `size` rows of `width` zeros, with each row of `values` added to its row of `targets`, as `dtype` adds. */
export function addRows(
  dtype: DType,
  values: readonly number[],
  targets: readonly number[],
  size: number,
  width: number,
): number[] {
  const sums = new Array<number>(size * width).fill(0);
  for (const [at, value] of values.entries()) sums[targets[Math.floor(at / width)] * width + (at % width)] += value;
  if (isFloat(dtype)) return sums;
  return sums.map((sum) => (dtype === 'bool' ? Math.min(sum, 1) : dtype === 'i32' ? sum | 0 : sum >>> 0));
}

/** These rows of `values`. */
export function pickRows(values: readonly number[], rows: readonly number[], width: number): number[] {
  return rows.flatMap((row) => values.slice(row * width, (row + 1) * width));
}

/** A tree-shaped sum in f32 of terms of like size, then one rounding of half a unit in the last place. */
export function sumTolerance(dtype: DType): number {
  return dtype === 'bool' ? 0 : SUM_TOLERANCE[dtype];
}
