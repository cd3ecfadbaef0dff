import type { FloatDType, Tensor } from '@wgops/core';
import type { Layout } from '../rows/layout.js';

type Floats = Tensor<FloatDType>;

export interface Softmax {
  readonly inputs: { readonly x: Floats };
  readonly outputs: { readonly out: Floats };
  readonly attributes: Layout;
}

export interface SoftmaxBackward {
  readonly inputs: { readonly out: Floats; readonly dOut: Floats };
  readonly outputs: { readonly dx: Floats };
  readonly attributes: Layout;
}

export interface LogSoftmax {
  readonly inputs: { readonly x: Floats };
  /** `offsets` is f32 `[rows, 2]`: the maximum and `log Σ exp(x − maximum)`, whose sum would lose the latter's digits. */
  readonly outputs: { readonly out: Floats; readonly offsets: Floats };
  readonly attributes: Layout;
}

/** It starts again from `x`: the exponential of a log-probability that was rounded to bf16 can be 6% off. */
export interface LogSoftmaxBackward {
  readonly inputs: { readonly x: Floats; readonly offsets: Floats; readonly dOut: Floats };
  readonly outputs: { readonly dx: Floats };
  readonly attributes: Layout;
}
