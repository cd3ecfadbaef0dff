import type { FloatDType, Tensor } from '@wgops/core';
import type { RowLayout } from '../rows/layout.js';

/**
 * What the kernels of `spectralNorm` take and give. `layout` is the weight around `dim`, so `W[m, o * inner + i]` is
 * `w[o, m, i]`. The vectors and `sigma` are f32.
 */
export interface SpectralNormSignature {
  readonly inputs: { readonly w: Tensor<FloatDType>; readonly u0: Tensor<FloatDType>; readonly v0: Tensor<FloatDType> };
  readonly outputs: {
    readonly out: Tensor<FloatDType>;
    readonly u: Tensor<FloatDType>;
    readonly v: Tensor<FloatDType>;
    readonly sigma: Tensor<FloatDType>;
  };
  readonly attributes: { readonly layout: RowLayout; readonly powerIters: number; readonly eps: number };
}

/** The gradient of `spectralNorm`, from the forward's weight and its results `u`, `v` and `sigma`. */
export interface SpectralNormBackwardSignature {
  readonly inputs: { readonly [Name in 'w' | 'u' | 'v' | 'sigma' | 'dOut']: Tensor<FloatDType> };
  readonly outputs: { readonly dw: Tensor<FloatDType> };
  readonly attributes: RowLayout;
}
