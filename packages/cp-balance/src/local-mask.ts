import { type Mask, masks } from '@wgops/mask';
import { chunkCount, tokensIn } from './chunks.js';
import type { Workload } from './workload.js';

/**
 * The mask between the rows of `bucket` and the tokens `keys`. Each bound becomes the number of the bucket's rows that
 * come before it. That map never decreases, so an interval of hidden rows stays one interval.
 */
export function localize({ mask, tiling, canonical }: Workload, bucket: readonly number[], keys: Int32Array): Mask {
  const { chunkSize, length } = tiling;
  const chunks = chunkCount(tiling);
  const rowsBefore = new Int32Array(chunks + 2);
  for (const chunk of bucket) rowsBefore[chunk + 1] = tokensIn(tiling, chunk);
  for (let chunk = 0; chunk <= chunks; chunk++) rowsBefore[chunk + 1] += rowsBefore[chunk];

  const records = new Int32Array(mask.batch * mask.heads * keys.length * 4);
  for (let plane = 0, to = 0; to < records.length; plane++) {
    for (const key of keys) {
      const from = (plane * length + key) * 4;
      for (let at = from; at < from + 4; at++) {
        const chunk = Math.floor(canonical[at] / chunkSize);
        records[to++] = Math.min(rowsBefore[chunk] + canonical[at] - chunk * chunkSize, rowsBefore[chunk + 1]);
      }
    }
  }
  return masks.fromRowIndices(records, [mask.batch, mask.heads, keys.length, 4], { queryLength: rowsBefore[chunks] });
}
