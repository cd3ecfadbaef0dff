/**
 * Layer, RMS, group and spectral norm, L2 normalisation, softmax and cross-entropy, with deterministic gradients.
 * @module
 */
export type { Axes } from './arguments.js';
export { type CrossEntropyOptions, crossEntropy } from './cross-entropy/cross-entropy.js';
export { globalNorm } from './global-norm/global-norm.js';
export { type GroupNormOptions, groupNorm } from './group-norm/group-norm.js';
export { type L2NormalizeOptions, l2Normalize } from './l2-normalize/l2-normalize.js';
export { type LayerNormOptions, layerNorm } from './layer-norm/layer-norm.js';
export { type LinearCrossEntropyOptions, linearCrossEntropy } from './linear-cross-entropy/linear-cross-entropy.js';
export { type RmsNormOptions, rmsNorm } from './rms-norm/rms-norm.js';
export { logSoftmax, type SoftmaxOptions, softmax } from './softmax/softmax.js';
export {
  SpectralNormalizer,
  type SpectralNormalizerApplyOptions,
  type SpectralNormalizerOptions,
  type SpectralNormalizerState,
} from './spectral-norm/normalizer.js';
export {
  type PowerIterationOptions,
  type SpectralNormOptions,
  type SpectralNormResult,
  spectralNorm,
} from './spectral-norm/spectral-norm.js';
export type { NormOptions, ResidualOptions, ResidualResult } from './standardize/standardize.js';
