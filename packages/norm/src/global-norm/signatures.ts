import type { Tensor } from '@wgops/core';

/** The signature of `globalNormOperator`. */
export type GlobalNormSignature = {
  /** Floats of any shapes and dtypes, under the names `x0`, `x1` and so on. */
  inputs: Record<string, Tensor>;
  /** An f32 of rank 0. */
  outputs: { norm: Tensor };
  /** It has none. */
  attributes: undefined;
};

/** The signature of `globalNormBackwardOperator`. */
export type GlobalNormBackwardSignature = {
  /** `norm`, its cotangent `dNorm`, and those of the forward call's inputs whose gradients are wanted. */
  inputs: Record<string, Tensor>;
  /** The gradient of each of those, under the same name: `x · dNorm / norm`, or zeros if the norm is 0. */
  outputs: Record<string, Tensor>;
  /** It has none. */
  attributes: undefined;
};
