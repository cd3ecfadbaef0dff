import type { Tensor } from '@wgops/core';

/** The signature of `rotaryOperator`. */
export type RotarySignature = {
  /**
   * `x` is `[…, heads, 2 · pairs]`, and `positions` repeats if it has fewer elements than `x` has tokens. For each pair,
   * `frequencies` has two i32 that give its turns a position: a count of 2⁻³², and a further one of 2⁻⁶³.
   */
  inputs: { x: Tensor; positions: Tensor; frequencies: Tensor };
  /** It has the shape and dtype of `x`. */
  outputs: { out: Tensor };
  /** How to turn. */
  attributes: {
    /** Whether a pair is two neighbours, and not an element from each half. */
    readonly interleaved: boolean;
    /** 1 to turn forwards, and -1 back. */
    readonly direction: number;
  };
};
