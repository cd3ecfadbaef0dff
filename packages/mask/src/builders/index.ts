export { fromDense } from './dense.js';
export {
  causalBlockwise,
  causalDocument,
  document,
  fromCumulativeLengths,
  fromDocumentIds,
  prefixLmDocument,
  sharedQuestion,
} from './documents.js';
export { batch, perHead } from './join.js';
export { causal, eviction, full, globalWindow, prefixLmCausal, qkSparse, slidingWindow } from './patterns.js';
export { fromJSON, fromRowIndices } from './row-indices.js';
