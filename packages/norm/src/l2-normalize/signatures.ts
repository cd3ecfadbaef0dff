import type { FloatDType, Tensor } from '@wgops/core';
import type { RowLayout } from '../rows/layout.js';

/** A norm past 2 to the power `HUGE` is saved negated, and divided by 2 to the power `SHRINK`. */
export const HUGE = 80;
export const SHRINK = 64;

/** What the kernels of `l2Normalize` take and give. */
export interface L2NormalizeSignature {
  readonly inputs: { readonly x: Tensor<FloatDType> };
  /** `norm` is f32 `[rows]`. A negative one stands for −2⁶⁴ times its value, which f32 may not hold. */
  readonly outputs: { readonly out: Tensor<FloatDType>; readonly norm: Tensor<FloatDType> };
  readonly attributes: { readonly layout: RowLayout; readonly eps: number };
}

/** The gradient of `l2Normalize`. */
export interface L2NormalizeBackwardSignature {
  readonly inputs: {
    readonly x: Tensor<FloatDType>;
    readonly norm: Tensor<FloatDType>;
    readonly dOut: Tensor<FloatDType>;
  };
  readonly outputs: { readonly dx: Tensor<FloatDType> };
  readonly attributes: L2NormalizeSignature['attributes'];
}
