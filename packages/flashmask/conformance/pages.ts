import type { Context, FloatDType, Tensor } from '@wgops/core';
import type { Problem } from './reference.js';

/**
 * A problem's keys and values as a paged cache. The pool has them in reverse, with the items' pages interleaved. A page that
 * is not in use holds NaNs, and its entry of the table is out of range.
 */
export function paginate(
  context: Context,
  { batch, keyLength, keyLengths = [], keyHeads, k, v }: Problem,
  pageSize: number,
  dtype: FloatDType,
): { k: Tensor<FloatDType>; v: Tensor<FloatDType>; blockTable: Tensor<'i32'> } {
  const pages = keyLength / pageSize;
  const table = Array.from({ length: batch * pages }, (_, entry) => {
    const [item, page] = [Math.floor(entry / pages), entry % pages];
    return page * pageSize < keyLengths[item] ? batch * (pages - page) - item : -1;
  });
  const pool = table.length + 1;
  const pooled = (values: ArrayLike<number>): Tensor<FloatDType> => {
    const [all, size] = [Float32Array.from(values), values.length / table.length];
    const stored = new Float32Array(pool * size).fill(Number.NaN);
    for (const [entry, page] of table.entries()) {
      if (page >= 0) stored.set(all.subarray(entry * size, (entry + 1) * size), page * size);
    }
    return context.tensor(stored, [pool, pageSize, keyHeads, size / pageSize / keyHeads], dtype);
  };
  return { k: pooled(k), v: pooled(v), blockTable: context.tensor(table, [batch, pages], 'i32') };
}
