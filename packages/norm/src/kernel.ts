/**
 * The operators behind this package's functions, for registering a kernel or a back end.
 * @module
 */
export { crossEntropyBackwardOperator, crossEntropyOperator } from './cross-entropy/cross-entropy.js';
export type {
  CrossEntropyAttributes,
  CrossEntropyBackwardSignature,
  CrossEntropySignature,
  LossAttributes,
} from './cross-entropy/signatures.js';
export { globalNormBackwardOperator, globalNormOperator } from './global-norm/global-norm.js';
export type { GlobalNormBackwardSignature, GlobalNormSignature } from './global-norm/signatures.js';
export { groupNormBackwardOperator, groupNormOperator } from './group-norm/group-norm.js';
export { l2NormalizeBackwardOperator, l2NormalizeOperator } from './l2-normalize/l2-normalize.js';
export type { L2NormalizeBackwardSignature, L2NormalizeSignature } from './l2-normalize/signatures.js';
export { layerNormBackwardOperator, layerNormOperator } from './layer-norm/layer-norm.js';
export {
  linearCrossEntropyBackwardOperator,
  linearCrossEntropyOperator,
} from './linear-cross-entropy/linear-cross-entropy.js';
export {
  type LinearCrossEntropyAttributes,
  type LinearCrossEntropyBackwardSignature,
  type LinearCrossEntropySignature,
  sumsUnit,
} from './linear-cross-entropy/signatures.js';
export { rmsNormBackwardOperator, rmsNormOperator } from './rms-norm/rms-norm.js';
export type { RowLayout } from './rows/layout.js';
export type {
  LogSoftmaxBackwardSignature,
  LogSoftmaxSignature,
  SoftmaxBackwardSignature,
  SoftmaxSignature,
} from './softmax/signatures.js';
export {
  logSoftmaxBackwardOperator,
  logSoftmaxOperator,
  softmaxBackwardOperator,
  softmaxOperator,
} from './softmax/softmax.js';
export type { SpectralNormBackwardSignature, SpectralNormSignature } from './spectral-norm/signatures.js';
export { spectralNormBackwardOperator, spectralNormOperator } from './spectral-norm/spectral-norm.js';
export type { NormAttributes, NormBackwardSignature, NormSignature } from './standardize/signatures.js';
