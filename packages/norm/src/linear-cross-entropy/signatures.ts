import type { FloatDType, Tensor } from '@wgops/core';
import type { LossAttributes } from '../cross-entropy/signatures.js';

/** The options of `linearCrossEntropy`, with their defaults filled in. */
export interface LinearCrossEntropyAttributes extends LossAttributes {
  /** The most tokens whose logits may exist at once. */
  readonly chunkSize: number;
  readonly softcap: number | undefined;
}

/**
 * What the kernels of `linearCrossEntropy` take and give. A gradient that is linear in one cotangent is computed here,
 * while its logits exist, and the backward only scales it. Those sums are f32, and {@link sumsUnit} times too large.
 */
export interface LinearCrossEntropySignature {
  readonly inputs: {
    readonly hidden: Tensor<FloatDType>;
    readonly weight: Tensor<FloatDType>;
    readonly labels: Tensor<'i32'>;
  };
  readonly outputs: {
    readonly out: Tensor<FloatDType>;
    /** For a mean, the number of tokens that are not ignored, as an f32. */
    readonly count?: Tensor<FloatDType>;
    /** For each token, the gradient of its own loss. */
    readonly hiddenSums?: Tensor<FloatDType>;
    /** The gradient of the sum of the losses. */
    readonly weightSums?: Tensor<FloatDType>;
  };
  readonly attributes: LinearCrossEntropyAttributes;
}

/**
 * The gradients of `linearCrossEntropy`. `dOut` is f32, with the shape of the loss. With a cotangent for each token,
 * the weight's gradient needs the logits again: `hidden` and `weight` then stand in for `weightSums`.
 */
export interface LinearCrossEntropyBackwardSignature {
  readonly inputs: Partial<LinearCrossEntropySignature['inputs']> &
    Omit<LinearCrossEntropySignature['outputs'], 'out'> & {
      readonly labels: Tensor<'i32'>;
      readonly dOut: Tensor<FloatDType>;
    };
  readonly outputs: { readonly dHidden?: Tensor<FloatDType>; readonly dWeight?: Tensor<FloatDType> };
  readonly attributes: LinearCrossEntropyAttributes;
}

/** What the logits' gradient, which lies within ±1, is multiplied by, so that f16 keeps small probabilities. */
export function sumsUnit(dtype: FloatDType): number {
  return dtype === 'f16' ? 2 ** 14 : 1;
}
