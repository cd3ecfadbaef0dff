import type { FloatDType, Tensor } from '@wgops/core';
import type { RowLayout } from '../rows/layout.js';

/** What the kernels of `softmax` take and give. */
export interface SoftmaxSignature {
  readonly inputs: { readonly x: Tensor<FloatDType> };
  readonly outputs: { readonly out: Tensor<FloatDType> };
  readonly attributes: RowLayout;
}

/** The gradient of `softmax`, from its result. */
export interface SoftmaxBackwardSignature {
  readonly inputs: { readonly out: Tensor<FloatDType>; readonly dOut: Tensor<FloatDType> };
  readonly outputs: { readonly dx: Tensor<FloatDType> };
  readonly attributes: RowLayout;
}

/** What the kernels of `logSoftmax` take and give. */
export interface LogSoftmaxSignature {
  readonly inputs: { readonly x: Tensor<FloatDType> };
  /** `offsets` is f32 `[rows, 2]`: the maximum and `log Σ exp(x − maximum)`, whose sum would lose the latter's digits. */
  readonly outputs: { readonly out: Tensor<FloatDType>; readonly offsets: Tensor<FloatDType> };
  readonly attributes: RowLayout;
}

/** The gradient of `logSoftmax`, from `x`: the exponential of a result that was rounded to bf16 can be 6% off. */
export interface LogSoftmaxBackwardSignature {
  readonly inputs: {
    readonly x: Tensor<FloatDType>;
    readonly offsets: Tensor<FloatDType>;
    readonly dOut: Tensor<FloatDType>;
  };
  readonly outputs: { readonly dx: Tensor<FloatDType> };
  readonly attributes: RowLayout;
}
