/**
 * The operators behind this package's functions, for registering a kernel or a back end.
 * @module
 */
export { indexAddOperator } from './accumulate/operator.js';
export { type ArgmaxSignature, argmaxOperator } from './argmax/argmax.js';
export { type ConcatSignature, concatOperator } from './concat/concat.js';
export { type CumsumSignature, cumsumOperator } from './cumsum/cumsum.js';
export { indexGetOperator } from './get/operator.js';
export {
  type CombineKeysSignature,
  combineKeysOperator,
  type LastKeysSignature,
  lastKeysOperator,
} from './keys/keys.js';
export type { Indexing, IndexingSignature, Lookup } from './keys/lookup.js';
export { type MaskedFillSignature, maskedFillOperator } from './masked-fill/masked-fill.js';
export { indexPutOperator } from './put/operator.js';
export { sampleOperator } from './sample/sample.js';
export type { SampleSignature } from './sample/signature.js';
export { NO_KEY, type Selection, type Term } from './selection/selection.js';
export { type ArgsortSignature, argsortOperator } from './sort/order.js';
export { type ReorderSignature, reorderOperator } from './sort/reorder.js';
export { type SplitSignature, splitOperator } from './split/split.js';
export { type TopKSignature, topKOperator } from './top-k/top-k.js';
