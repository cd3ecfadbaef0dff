export { type PrefixSumOptions, prefixSum } from './scan/prefix-sum.js';
export { reduceSegmentsOnCpu } from './segments/cpu.js';
export { segmentOffsets } from './segments/offsets.js';
export { defineSegmentedReduce } from './segments/reduce.js';
export type {
  SegmentArguments,
  SegmentFormula,
  SegmentLayout,
  SegmentSource,
  SegmentsByKeys,
  SegmentsByOffsets,
} from './segments/types.js';
export { type RadixSortOptions, radixSort, type SortedKeys } from './sort/radix-sort.js';
