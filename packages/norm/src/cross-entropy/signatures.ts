import type { ErrorCode, FloatDType, Tensor } from '@wgops/core';
import type { Layout } from '../rows/layout.js';

type Floats = Tensor<FloatDType>;

export interface Attributes {
  /** The logits, with the classes along the middle axis. */
  readonly layout: Layout;
  readonly ignoreIndex: number;
  readonly reduction: 'mean' | 'sum' | 'none';
  readonly labelSmoothing: number;
}

export interface Forward {
  readonly inputs: { readonly logits: Floats; readonly labels: Tensor<'i32'> };
  readonly outputs: {
    readonly out: Floats;
    /** f32 `[rows, 2]`: the maximum and `log Σ exp(logit − maximum)`. */
    readonly offsets: Floats;
    /** For a mean, the number of rows that are not ignored, as an f32. */
    readonly count?: Floats;
  };
  readonly attributes: Attributes;
}

export interface Backward {
  readonly inputs: Forward['inputs'] & Omit<Forward['outputs'], 'out'> & { readonly dOut: Floats };
  readonly outputs: { readonly dLogits: Floats };
  readonly attributes: Attributes;
}

/** The fault that every back end reports for a bad label. */
export function labelFault(label: number, row: number, classes: number): { code: ErrorCode; detail: string } {
  const expected = `one of the ${classes} classes or ignoreIndex`;
  return { code: 'INDEX_OUT_OF_RANGE', detail: `each label must be ${expected}, got ${label} at position ${row}` };
}
