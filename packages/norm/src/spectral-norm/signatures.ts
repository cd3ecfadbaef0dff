import type { FloatDType, Tensor } from '@wgops/core';
import type { Layout } from '../rows/layout.js';

type Floats = Tensor<FloatDType>;

/** `layout` is the weight around `dim`. So `W[m, o * inner + i]` is `w[o, m, i]`. */
export interface Forward {
  readonly inputs: { readonly w: Floats; readonly u0: Floats; readonly v0: Floats };
  readonly outputs: { readonly out: Floats; readonly u: Floats; readonly v: Floats; readonly sigma: Floats };
  readonly attributes: { readonly layout: Layout; readonly powerIters: number; readonly eps: number };
}

export interface Backward {
  readonly inputs: { readonly [Name in 'w' | 'u' | 'v' | 'sigma' | 'dOut']: Floats };
  readonly outputs: { readonly dw: Floats };
  readonly attributes: Layout;
}
