import type { Tensor } from '@wgops/core';

/** The signature of `rotaryOperator`. */
export type Rotary = {
  /** `x` is `[tokens, heads, 2 · pairs]` in any shape. `positions` repeats if it has fewer elements than `tokens`. */
  inputs: { x: Tensor; positions: Tensor; frequencies: Tensor };
  outputs: { out: Tensor };
  attributes: {
    readonly interleaved: boolean;
    /** 1 to turn forwards, and -1 back. */
    readonly direction: number;
  };
};
