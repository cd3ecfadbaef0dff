import type { Context } from '../../../context.js';
import { loadElements, storeElements } from '../../../cpu/access.js';
import { scratch } from '../../../operator.js';
import type { Tensor } from '../../../tensor.js';
import { sortByDigits } from './digits.js';
import { SHORT_ROW, sortShortRows } from './short-rows.js';

/** What `radixSort` writes. Each is u32 or i32, with as many elements as the keys. */
export interface SortedKeys {
  /** The keys in rising order. */
  readonly sorted: Tensor;
  /** Where in its row each of them was. Equal keys keep their order. */
  readonly order: Tensor;
}

/** Options of `radixSort`. A result that is not given a tensor here goes to u32 scratch. */
export interface RadixSortOptions extends Partial<SortedKeys> {
  /** No key is greater. Each 8 bits that this needs cost one pass; by default all 32 are sorted. */
  readonly maxKey?: number;
  /** Sorts each run of this many keys by itself. By default all the keys are one row. */
  readonly rowLength?: number;
}

/** For kernels: a stable sort of 32-bit words, u32 or i32, which compares them as unsigned. */
export function radixSort(context: Context, keys: Tensor, options: RadixSortOptions = {}): SortedKeys {
  const { maxKey = 2 ** 32 - 1, rowLength = keys.size } = options;
  const { sorted = scratch(context, keys.shape, 'u32'), order = scratch(context, keys.shape, 'u32') } = options;
  const result = { sorted, order };
  if (keys.size === 0) return result;
  if (context.backend === 'cpu') sortOnCpu(keys, rowLength, result);
  else if (rowLength <= SHORT_ROW) sortShortRows(context, keys, rowLength, result);
  else sortByDigits(context, keys, rowLength, Math.max(1, 32 - Math.clz32(maxKey)), result);
  return result;
}

function sortOnCpu(keys: Tensor, rowLength: number, { sorted, order }: SortedKeys): void {
  const words = Uint32Array.from(loadElements(keys));
  const positions = words.map((_, at) => at % rowLength);
  for (let first = 0; first < words.length; first += rowLength) {
    const row = words.subarray(first, first + rowLength);
    positions.subarray(first, first + rowLength).sort((a, b) => row[a] - row[b] || a - b);
    row.sort();
  }
  storeElements(sorted, words);
  storeElements(order, positions);
}
