import type { ErrorCode, Tensor } from '@wgops/core';

/** The signature of `sampleOperator`. */
export type SampleSignature = {
  /** Rows that are not empty. */
  inputs: { logits: Tensor };
  /** The token of each row. */
  outputs: { out: Tensor };
  /** A filter that is off has `topK` at the rows' length, or `topP` at 1. At a temperature of 0, both are off. */
  attributes: {
    /** Threefry's key. The noise of a token comes from the counter (row, token). */
    readonly key: readonly [number, number];
    readonly temperature: number;
    readonly topK: number;
    readonly topP: number;
  };
};

/** The fault of a row that is no distribution. `token` is its first NaN or +Infinity, if it has one. */
export function invalidRow(row: number, token: number | undefined): { code: ErrorCode; detail: string } {
  const what = token === undefined ? 'is all -Infinity' : `has NaN or +Infinity at token ${token}`;
  return { code: 'INVALID_ARGUMENT', detail: `row ${row} of logits ${what}` };
}
