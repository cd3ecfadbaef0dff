import type { FloatDType, Tensor } from '@wgops/core';
import type { Mask } from '@wgops/mask';
import type { BlockMask, PreparedMask } from '../plan/prepare.js';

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
  /** Shows only this many keys before and after a row's own: one number for both, or `[left, right]`. Not with `mask`. */
  readonly windowSize?: number | readonly [left: number, right: number];
  /** Also hides whole 128 × 128 blocks. */
  readonly blockMask?: BlockMask;
  /** What scores are multiplied by; `1 / sqrt(D)` by default. */
  readonly scale?: number;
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
  'sink',
  'dropout',
  'seed',
  'variant',
];
