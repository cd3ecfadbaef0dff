// Checks all that hides keys from a call, and says how to get its plan.
import { type Context, Tensor, WgopsError } from '@wgops/core';
import { argumentError } from '@wgops/core/internal';
import { checkTensor } from '@wgops/core/kernel';
import { Mask } from '@wgops/mask';
import { checkRecordTensor } from '@wgops/mask/kernel';
import { bandOf } from '../plan/band.js';
import { layoutFor, type PlanRequest, planFor } from '../plan/build.js';
import type { PlanLayout } from '../plan/layout.js';
import { checkWindow, PreparedMask, resolveCausal } from '../plan/prepare.js';
import { UNBOUNDED, type Window } from '../plan/restrict.js';
import type { AttentionOptions } from './options.js';
import type { Dimensions } from './signatures.js';

export interface Hiding {
  readonly layout: PlanLayout;
  /** What a row sees, if that and `keyLengths` are all that hides. */
  readonly window?: Window;
  plan(): Tensor;
}

/** Throws unless a mask with these batch items and heads can serve the call. */
export function checkPlanes(
  name: string,
  argument: string,
  [batch, heads]: readonly number[],
  dimensions: Dimensions,
): void {
  checkAxis(name, `the batch size of ${argument}`, batch, [1, dimensions.batch]);
  checkAxis(name, `the number of heads of ${argument}`, heads, [1, dimensions.keyHeads, dimensions.queryHeads]);
}

export function checkAxis(name: string, axis: string, actual: number, allowed: readonly number[]): void {
  if (!allowed.includes(actual))
    throw argumentError('INVALID_SHAPE', name, axis, [...new Set(allowed)].join(' or '), actual);
}

function checkLengths(name: string, lengths: readonly number[], { queryLength, keyLength }: Dimensions): void {
  if (lengths[0] === queryLength && lengths[1] === keyLength) return;
  const expected = `[${queryLength}, ${keyLength}], like q and k`;
  throw argumentError('INVALID_SHAPE', name, 'the query and key lengths of mask', expected, lengths);
}

export function checkHiding(name: string, context: Context, options: AttentionOptions, dimensions: Dimensions): Hiding {
  const { mask, blockMask, keyLengths } = options;
  const { queryLength, keyLength } = dimensions;
  const causal = resolveCausal(name, mask, options.causal);
  if (mask instanceof PreparedMask) {
    const { tensor, layout } = mask.plan;
    for (const option of ['blockMask', 'windowSize', 'keyLengths'] as const) {
      if (options[option] === undefined) continue;
      const expected = `${option === 'keyLengths' ? 'absent' : 'given to prepareMask'} when the mask is prepared`;
      throw argumentError('INVALID_ARGUMENT', name, option, expected, options[option]);
    }
    if (tensor.disposed)
      throw new WgopsError('DISPOSED', name, 'mask must be live, got a prepared mask that has been disposed');
    checkTensor(name, 'mask', tensor, { context });
    checkPlanes(name, 'mask', [layout.batch, layout.heads], dimensions);
    checkLengths(name, [layout.query.length, layout.key.length], dimensions);
    return { layout, plan: () => tensor };
  }
  if (mask instanceof Tensor) {
    checkRecordTensor(name, mask, causal);
    checkTensor(name, 'mask', mask, { context, shape: ['B', 'Hm', keyLength, 'n'] });
  } else if (mask instanceof Mask) {
    checkLengths(name, [mask.queryLength, mask.keyLength], dimensions);
  } else if (mask !== undefined) {
    throw argumentError('INVALID_ARGUMENT', name, 'mask', 'a Mask, an i32 tensor or a prepared mask', mask);
  }
  if (mask) checkPlanes(name, 'mask', mask.shape, dimensions);
  const given = checkWindow(name, options.windowSize);
  const window = { left: given?.left ?? UNBOUNDED, right: causal ? 0 : (given?.right ?? UNBOUNDED) };
  // A band has its window in it, unless that moves with each item's last key.
  const { left, right } = keyLengths ? { left: UNBOUNDED, right: UNBOUNDED } : window;
  const request: PlanRequest = {
    mask: mask ?? bandOf(queryLength, keyLength, left, right),
    window: keyLengths || (mask && given) ? window : undefined,
    ...{ causal, queryLength, keyLength, blockMask, keyLengths },
  };
  const layout = layoutFor(name, context, request);
  if (blockMask) checkPlanes(name, 'blockMask', blockMask.shape, dimensions);
  const plan = (): Tensor => planFor(name, context, request, layout).tensor;
  return { layout, plan, window: keyLengths && !mask && !blockMask ? window : undefined };
}
