import type { FloatDType, Tensor } from '@wgops/core';
import type { Mask } from '@wgops/mask';
import type { BlockMask, PreparedMask, WindowSize } from '../plan/prepare.js';

/**
 * A kernel by name: `'hopper'` or `'mma'` on CUDA, `'matrix'` on WebGPU, `'portable'` on both, `'reference'` on the CPU,
 * or one that you registered.
 */
export type AttentionVariant = 'hopper' | 'mma' | 'matrix' | 'portable' | 'reference' | (string & {});

/** What every form of attention takes. */
export interface AttentionOptions {
  /** What is hidden: a `Mask`, a tensor of records `[B or 1, Hm, Sk, n]`, or a prepared mask. `Hm` is 1, `Hkv` or `Hq`. */
  readonly mask?: Mask | Tensor<'i32'> | PreparedMask;
  /** Hides each row's future, with the last row at the last key. A `Mask` knows whether it is causal. */
  readonly causal?: boolean;
  /** Shows only this many keys before and after a row's own: one number for both, or `[left, right]`. It narrows a `mask`. */
  readonly windowSize?: WindowSize;
  /** Also hides whole 128 × 128 blocks. */
  readonly blockMask?: BlockMask;
  /** What scores are multiplied by; `1 / sqrt(D)` by default. */
  readonly scale?: number;
  /** Turns each scaled score `s` into `softcap · tanh(s / softcap)`. */
  readonly softcap?: number;
  /** `[Hq]` or `[B, Hq]`. After the soft cap, the score of row `i` and key `j` gains `−slope · |i + Sk − Sq − j|`. */
  readonly alibiSlopes?: Tensor<'f32'>;
  /** `[B or 1, Hq or 1, Sq or 1, Sk]`, in f32 or the operands' dtype. It is added last, and has a gradient. −∞ hides a key. */
  readonly bias?: Tensor<FloatDType>;
  /** `[B]`: how many keys of each item exist. It takes the place of `Sk` for `causal`, windows and ALiBi. */
  readonly keyLengths?: Tensor<'i32'>;
  /** `[B, pages]`: each item's pages of `k` and `v`, which are then `[pool, pageSize, Hkv, D]`. Needs `keyLengths`. Forward only. */
  readonly blockTable?: Tensor<'i32'>;
  /** `[Hq]`: one more logit for each head, never scaled or hidden, with a value of zero. It has a gradient. */
  readonly sink?: Tensor<FloatDType>;
  /** The probability of dropping each attention weight, from 0 up to but not including 1. */
  readonly dropout?: number;
  /** A non-negative integer that decides what is dropped. Required with `dropout`; give each step and layer its own. */
  readonly seed?: number;
  /** Forces a kernel. By default it is the fastest that the device can run. */
  readonly variant?: AttentionVariant;
}

/** Attention's two results. */
export interface AttentionResult<D extends FloatDType> {
  /** `[B, Sq, Hq, Dv]`. A row that sees nothing is zero. */
  readonly out: Tensor<D, 4>;
  /** `[B, Hq, Sq]`: the natural log of each row's sum of exponentials, before dropout. It is −∞ for an empty row. */
  readonly lse: Tensor<'f32', 3>;
}

export const OPTION_NAMES: readonly (keyof AttentionOptions)[] = [
  'mask',
  'causal',
  'windowSize',
  'blockMask',
  'scale',
  'softcap',
  'alibiSlopes',
  'bias',
  'keyLengths',
  'blockTable',
  'sink',
  'dropout',
  'seed',
  'variant',
];
