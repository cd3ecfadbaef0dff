import type { Tensor } from '@wgops/core';
import type { Dropout } from '../dropout.js';
import type { PlanLayout } from '../plan/layout.js';

/** The tensors that both directions read. */
export type AttentionInputs = {
  /** `[B, Sq, Hq, D]`. */
  q: Tensor;
  /** `[B, Sk, Hkv, D]`. */
  k: Tensor;
  /** `[B, Sk, Hkv, Dv]`. */
  v: Tensor;
  /** `[Hq]`, f32. */
  sink?: Tensor;
  /** The result of `planOperator`. */
  plan: Tensor;
};

/** The rest of what both directions need. */
export interface AttentionAttributes {
  /** How to read the plan. */
  readonly layout: PlanLayout;
  /** What scores are multiplied by. */
  readonly scale: number;
  /** Absent if nothing is dropped. */
  readonly dropout: Dropout | undefined;
}

/** The signature of `forwardOperator`. */
export type ForwardSignature = {
  /** The operands. */
  inputs: AttentionInputs;
  /** `[B, Sq, Hq, Dv]` and `[B, Hq, Sq]`. In bf16 a call may also want `outLow`: what rounding left out of `out`. */
  outputs: { out: Tensor; lse: Tensor; outLow?: Tensor };
  /** The settings. */
  attributes: AttentionAttributes;
};

/** The signature of `backwardOperator`. */
export type BackwardSignature = {
  /** The operands, the forward's results, and their cotangents. */
  inputs: AttentionInputs & { out: Tensor; lse: Tensor; outLow?: Tensor; dOut: Tensor; dLse?: Tensor };
  /** The gradients that are wanted. Each is f32 or has the operands' dtype; `dSink` is f32. */
  outputs: { dq?: Tensor; dk?: Tensor; dv?: Tensor; dSink?: Tensor };
  /** The settings of the forward call. */
  attributes: AttentionAttributes;
};

/** The lengths of a call. */
export interface Dimensions {
  readonly batch: number;
  readonly queryLength: number;
  readonly keyLength: number;
  readonly queryHeads: number;
  readonly keyHeads: number;
  readonly headSize: number;
  readonly valueSize: number;
}

export function dimensionsOf({ q, v }: Pick<AttentionInputs, 'q' | 'v'>): Dimensions {
  const [batch, queryLength, queryHeads, headSize] = q.shape;
  const [, keyLength, keyHeads, valueSize] = v.shape;
  return { batch, queryLength, keyLength, queryHeads, keyHeads, headSize, valueSize };
}
