export { fromDense } from './dense.js';
export {
  bidirectionalSpans,
  causalBlockwise,
  causalDocument,
  chunkedDocument,
  document,
  fromCumulativeLengths,
  fromDocumentIds,
  prefixLmDocument,
  sharedQuestion,
  windowedDocument,
} from './documents.js';
export { batch, perHead } from './join.js';
export { causal, eviction, full, globalWindow, prefixLmCausal, qkSparse, slidingWindow } from './patterns.js';
export { fromJSON, fromRowIndices } from './row-indices.js';
