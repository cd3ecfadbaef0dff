import { adoptRecords, type Mask } from '../mask.js';

/** A square mask of one plane, from records of `width` values. */
export function squareMask(records: Int32Array, width: number, causal: boolean): Mask {
  const length = records.length / width;
  return adoptRecords(records, [1, 1, length, width], causal, length);
}

/** Records whose values are each a function of the key. */
export function tabulate(length: number, ...columns: ((key: number) => number)[]): Int32Array {
  const records = new Int32Array(length * columns.length);
  columns.forEach((valueAt, column) => {
    for (let key = 0; key < length; key++) records[key * columns.length + column] = valueAt(key);
  });
  return records;
}

/** Gives the keys `[start, end)` the same two-value record. */
export function fillPairs(records: Int32Array, start: number, end: number, first: number, second: number): void {
  for (let key = start; key < end; key++) {
    records[2 * key] = first;
    records[2 * key + 1] = second;
  }
}
