import type { FloatDType, Tensor } from '@wgops/core';
import type { Layout } from '../rows/layout.js';

type Floats = Tensor<FloatDType>;

export interface Forward {
  readonly inputs: { readonly x: Floats };
  /** `norm` is f32 `[rows]`. */
  readonly outputs: { readonly out: Floats; readonly norm: Floats };
  readonly attributes: { readonly layout: Layout; readonly eps: number };
}

export interface Backward {
  readonly inputs: { readonly x: Floats; readonly norm: Floats; readonly dOut: Floats };
  readonly outputs: { readonly dx: Floats };
  readonly attributes: Forward['attributes'];
}
