import type { Context, Tensor } from '@wgops/core';
import { argumentError, checkBoolean, checkContext, checkInteger, checkOptions } from '@wgops/core/internal';
import { checkTensor } from '@wgops/core/kernel';
import { Mask } from '@wgops/mask';
import { checkRecordTensor } from '@wgops/mask/kernel';
import { layoutFor, type Plan, planFor } from './build.js';
import { UNBOUNDED, type Window } from './restrict.js';

/** A block mask: `[B or 1, Hm, ceil(Sq / 128), ceil(Sk / 128)]`, in which 0 hides a block. */
export type BlockMask = Tensor<'bool' | 'i32' | 'u32'>;

/** How many keys before and after a row's own it sees: one number for both, or a pair. */
export type WindowSize = number | readonly [left: number, right: number];

/** Options of `prepareMask`. */
export interface PrepareOptions {
  /** Whether a tensor's records are in a causal format. A `Mask` knows. */
  readonly causal?: boolean;
  /** The number of query rows: for a tensor that of the keys by default. A `Mask` knows. */
  readonly queryLength?: number;
  /** Also hides what lies outside this window, as in attention's options. With positions, it is measured in those. */
  readonly windowSize?: WindowSize;
  /** Also hides whole 128 × 128 blocks. */
  readonly blockMask?: BlockMask;
  /** `[Sq]`: the rows' positions in a longer sequence, which dropout, ALiBi and the window then go by. */
  readonly queryPositions?: Tensor<'i32'>;
  /** `[Sk]`: the same for the keys. */
  readonly keyPositions?: Tensor<'i32'>;
  /** Where to prepare it, if no argument is a tensor. */
  readonly context?: Context;
}

/** A mask with its tile lists, on a device. It is a snapshot: the tensors it was made from may change or go. */
export class PreparedMask {
  /** Whether the mask was in a causal format. */
  readonly causal: boolean;
  /** @internal */
  readonly plan: Plan;

  /** @internal */
  constructor(plan: Plan, causal: boolean) {
    this.plan = plan;
    this.causal = causal;
  }

  /** Frees it. The end of the scope that it was made in does the same. */
  dispose(): void {
    this.plan.tensor.dispose();
  }

  /** The same as `dispose`, for `using`. */
  [Symbol.dispose](): void {
    this.dispose();
  }
}

/** Whether the call is causal: what the mask says, if it knows, and then `causal` may not contradict it. */
export function resolveCausal(operator: string, mask: unknown, causal: unknown): boolean {
  if (causal !== undefined) checkBoolean(operator, 'causal', causal);
  if (!(mask instanceof Mask || mask instanceof PreparedMask)) return causal ?? false;
  if (causal === undefined || causal === mask.causal) return mask.causal;
  throw argumentError('INVALID_ARGUMENT', operator, 'causal', `${mask.causal}, like the mask, or absent`, causal);
}

export function checkWindow(operator: string, windowSize: unknown): Window | undefined {
  if (windowSize === undefined) return undefined;
  const sizes = Array.isArray(windowSize) ? windowSize : [windowSize, windowSize];
  if (sizes.length !== 2 || !sizes.every((size) => Number.isInteger(size) && size >= 0)) {
    throw argumentError(
      'INVALID_ARGUMENT',
      operator,
      'windowSize',
      'a non-negative integer, or a pair of them',
      windowSize,
    );
  }
  return { left: Math.min(sizes[0], UNBOUNDED), right: Math.min(sizes[1], UNBOUNDED) };
}

/**
 * Builds a mask's tile lists once, for use as the `mask` of many calls. Without it, a mask that is a tensor or has a
 * block mask is planned on every call. A `Mask` by itself needs no preparing: the context caches its lists.
 */
export function prepareMask(mask: Mask | Tensor<'i32'>, options: PrepareOptions = {}): PreparedMask {
  const name = 'prepareMask';
  checkOptions(name, options, [
    'causal',
    'queryLength',
    'windowSize',
    'blockMask',
    'queryPositions',
    'keyPositions',
    'context',
  ]);
  const causal = resolveCausal(name, mask, options.causal);
  if (!(mask instanceof Mask)) checkRecordTensor(name, mask, causal);
  const keyLength = mask.shape[2];
  const { queryLength = mask instanceof Mask ? mask.queryLength : keyLength } = options;
  checkInteger(name, 'queryLength', queryLength, 0, 2 ** 28);
  if (mask instanceof Mask && queryLength !== mask.queryLength) {
    throw argumentError(
      'INVALID_ARGUMENT',
      name,
      'queryLength',
      `${mask.queryLength}, like the mask, or absent`,
      queryLength,
    );
  }
  const holders = [options, mask, options.blockMask, options.queryPositions, options.keyPositions];
  const context = holders.map((holder) => (holder as { context?: Context } | undefined)?.context).find(Boolean);
  checkContext(name, context);
  if (!(mask instanceof Mask)) checkTensor(name, 'mask', mask, { context });
  const request = { ...options, mask, causal, queryLength, keyLength, window: checkWindow(name, options.windowSize) };
  return new PreparedMask(planFor(name, context, request, layoutFor(name, context, request)), causal);
}
