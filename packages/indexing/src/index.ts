/**
 * NumPy's indexing with a sorted, deterministic backward, and the operators that are built on it.
 * @module
 */
export { indexAdd, scatterAdd } from './accumulate/accumulate.js';
export { type ArangeOptions, arange } from './arange/arange.js';
export { argmax, type LowerRank } from './argmax/argmax.js';
export { concat } from './concat/concat.js';
export { type CumsumDType, type CumsumOptions, cumsum } from './cumsum/cumsum.js';
export { type EmbeddingOptions, embedding, gather, indexGet, takeAlongAxis } from './get/get.js';
export { type AxisOptions, ellipsis, type Ids, type IndexItem, type Slice, slice } from './items.js';
export { type PreparedIds, prepareIds } from './keys/prepare.js';
export { maskedFill } from './masked-fill/masked-fill.js';
export { nonzero } from './nonzero/nonzero.js';
export { indexPut, type PutOptions } from './put/put.js';
export { type SampleOptions, sample } from './sample/sample.js';
export type { Scalar } from './scalar.js';
export { argsort, type SortOptions, sort } from './sort/sort.js';
export { type Pieces, type SplitOptions, split } from './split/split.js';
export { type TopK, type TopKOptions, topK } from './top-k/top-k.js';
