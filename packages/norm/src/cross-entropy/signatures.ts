import type { ErrorCode, FloatDType, Tensor } from '@wgops/core';
import type { RowLayout } from '../rows/layout.js';

/** The options that define the loss, with their defaults filled in. */
export interface LossAttributes {
  readonly ignoreIndex: number;
  readonly reduction: 'mean' | 'sum' | 'none';
  readonly labelSmoothing: number;
}

/** The options of `crossEntropy`. */
export interface CrossEntropyAttributes extends LossAttributes {
  /** The logits, with the classes along the middle axis. */
  readonly layout: RowLayout;
}

/** What the kernels of `crossEntropy` take and give. */
export interface CrossEntropySignature {
  readonly inputs: { readonly logits: Tensor<FloatDType>; readonly labels: Tensor<'i32'> };
  readonly outputs: {
    readonly out: Tensor<FloatDType>;
    /** f32 `[rows, 2]`: the maximum and `log Σ exp(logit − maximum)`. */
    readonly offsets: Tensor<FloatDType>;
    /** For a mean, the number of rows that are not ignored, as an f32. */
    readonly count?: Tensor<FloatDType>;
  };
  readonly attributes: CrossEntropyAttributes;
}

/** The gradient of `crossEntropy`. `dOut` is f32, with the shape of the loss. */
export interface CrossEntropyBackwardSignature {
  readonly inputs: CrossEntropySignature['inputs'] &
    Omit<CrossEntropySignature['outputs'], 'out'> & { readonly dOut: Tensor<FloatDType> };
  readonly outputs: { readonly dLogits: Tensor<FloatDType> };
  readonly attributes: CrossEntropyAttributes;
}

/** The fault that every back end reports for a bad label. */
export function labelFault(label: number, row: number, classes: number): { code: ErrorCode; detail: string } {
  const expected = `one of the ${classes} classes or ignoreIndex`;
  return { code: 'INDEX_OUT_OF_RANGE', detail: `each label must be ${expected}, got ${label} at position ${row}` };
}
