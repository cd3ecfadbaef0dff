import type { Tensor } from '@wgops/core';
import type { ErrorInfo } from '@wgops/core/kernel';

/** The signature of `rotaryOperator`. */
export type RotarySignature = {
  /**
   * `x` is `[…, heads, D]`, and `positions` repeats if it has fewer elements than `x` has tokens. For each pair,
   * `frequencies` has two i32 that give its turns a position: a count of 2⁻³², and a further one of 2⁻⁶³. Without it,
   * `cos` and `sin` are floats of one dtype with a row for each position, and a position that they lack is a fault.
   */
  inputs: { x: Tensor; positions: Tensor; frequencies?: Tensor; cos?: Tensor; sin?: Tensor };
  /** It has the shape and dtype of `x`. */
  outputs: { out: Tensor };
  /** How to turn. */
  attributes: {
    /** Whether a pair is two neighbours, and not an element from each half. */
    readonly interleaved: boolean;
    /** 1 to turn forwards, and -1 back. */
    readonly direction: number;
    /** How many elements at the start of each head turn. The rest are copied. */
    readonly width: number;
    /** Multiplies each cosine and sine. */
    readonly scale: number;
  };
};

/** The fault of a position that tables of `rows` rows lack. */
export function outsideTables(position: number, rows: number): ErrorInfo {
  return {
    code: 'INDEX_OUT_OF_RANGE',
    detail: `each position must be one of the ${rows} rows of cos and sin, got ${position}`,
  };
}
