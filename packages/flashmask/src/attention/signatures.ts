import type { Tensor } from '@wgops/core';
import type { Dropout } from '../dropout.js';
import type { PlanLayout } from '../plan/layout.js';

/** The tensors that both directions read. */
export type AttentionInputs = {
  /** `[B, Sq, Hq, D]`. */
  q: Tensor;
  /** `[B, Sk, Hkv, D]`, or `[pool, pageSize, Hkv, D]` if the plan has pages. */
  k: Tensor;
  /** The same with `Dv`. */
  v: Tensor;
  /** `[Hq]`, f32. */
  sink?: Tensor;
  /** `[B or 1, Hq or 1, Sq or 1, Sk]`. */
  bias?: Tensor;
  /** The result of `planOperator`, or of `extendOperator` if the layout has `extras`. */
  plan: Tensor;
};

/** The rest of what both directions need. */
export interface AttentionAttributes {
  /** How to read the plan. */
  readonly layout: PlanLayout;
  /** What scores are multiplied by. */
  readonly scale: number;
  /** Absent if scores are not capped. */
  readonly softcap?: number;
  /** Absent if nothing is dropped. */
  readonly dropout: Dropout | undefined;
}

/** The signature of `forwardOperator`. */
export type ForwardSignature = {
  /** The operands. */
  inputs: AttentionInputs;
  /**
   * `[B, Sq, Hq, Dv]` and `[B, Hq, Sq]`. In bf16 a call may also want `outLow`: what rounding left out of `out`. For a part
   * of the keys, the built-in kernels give `out` in f32, and a `logSum` that must be added to `lse`, where it might be lost.
   */
  outputs: { out: Tensor; lse: Tensor; outLow?: Tensor; logSum?: Tensor };
  /** The settings. */
  attributes: AttentionAttributes;
};

/** The signature of `backwardOperator`. */
export type BackwardSignature = {
  /**
   * The operands, the forward's results, and their cotangents. With `part`, the results are over both parts of the keys;
   * `weights`, `[B, Sq, Hq, 2]`, has each part's share of a row; and `difference` is the first's `out` less the second's.
   */
  inputs: AttentionInputs & {
    out: Tensor;
    lse: Tensor;
    outLow?: Tensor;
    dOut: Tensor;
    dLse?: Tensor;
    weights?: Tensor;
    difference?: Tensor;
  };
  /** The gradients that are wanted. Each is f32 or has the operands' dtype; `dSink` is f32. */
  outputs: { dq?: Tensor; dk?: Tensor; dv?: Tensor; dSink?: Tensor; dBias?: Tensor };
  /** The settings of the forward call, and which `part` the keys are if there are two. Only the built-in kernels get one. */
  attributes: AttentionAttributes & { readonly part?: 0 | 1 };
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

/** Under paging, only the plan knows `keyLength`. */
export function dimensionsOf({ q, v }: Pick<AttentionInputs, 'q' | 'v'>, keyLength: number = v.shape[1]): Dimensions {
  const [batch, queryLength, queryHeads, headSize] = q.shape;
  const [, , keyHeads, valueSize] = v.shape;
  return { batch, queryLength, keyLength, queryHeads, keyHeads, headSize, valueSize };
}

/** A bias below this, but for −∞, counts as this. Models fill theirs with a dtype's least value, which would overflow. */
export const LEAST_BIAS: number = -(2 ** 64);

/** From one batch item, head and row of a bias to the next: 0 along an axis that is broadcast. */
export function biasStrides({ shape: [batch, heads, rows, keys] }: Tensor): [number, number, number] {
  return [batch > 1 ? heads * rows * keys : 0, heads > 1 ? rows * keys : 0, rows > 1 ? keys : 0];
}
