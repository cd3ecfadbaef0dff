// Rows for the CPU kernels, which work in float64 and round once as they store.
import { type RowLayout, rowCount } from './layout.js';

/** Calls `visit` with the places in memory of each row's elements. The array is reused from row to row. */
export function forEachRow(layout: RowLayout, visit: (places: Uint32Array, row: number) => void): void {
  const { length, inner } = layout;
  const places = new Uint32Array(length);
  for (let row = 0; row < rowCount(layout); row++) {
    const start = Math.floor(row / inner) * length * inner + (row % inner);
    for (let column = 0; column < length; column++) places[column] = start + column * inner;
    visit(places, row);
  }
}

export function sumOver(places: Uint32Array, term: (at: number) => number): number {
  let sum = 0;
  for (const at of places) sum += term(at);
  return sum;
}

/** NaN in place of an infinite divisor, which would turn a row into zeros. */
export function ifFinite(divisor: number): number {
  return Number.isFinite(divisor) ? divisor : Number.NaN;
}

/** Where the element at `at` lies along the middle axis of `layout`. */
export function columnOf({ length, inner }: RowLayout, at: number): number {
  return Math.floor(at / inner) % length;
}
