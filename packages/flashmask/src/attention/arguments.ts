import { type Context, cast, type FloatDType, Tensor, WgopsError } from '@wgops/core';
import { argumentError, checkInteger } from '@wgops/core/internal';
import { checkTensor, FLOAT_DTYPES } from '@wgops/core/kernel';
import { Mask } from '@wgops/mask';
import { checkRecordTensor } from '@wgops/mask/kernel';
import { type Dropout, dropoutOf } from '../dropout.js';
import { type Band, bandOf } from '../plan/band.js';
import { layoutFor, type PlanRequest, planFor } from '../plan/build.js';
import type { PlanLayout } from '../plan/layout.js';
import { PreparedMask, resolveCausal } from '../plan/prepare.js';
import { forwardOperator } from './operators.js';
import type { AttentionOptions } from './options.js';
import { type AttentionAttributes, type AttentionInputs, type Dimensions, dimensionsOf } from './signatures.js';

const MAX_HEAD_SIZE = 256;

/** A call whose arguments are all sound, and for which nothing has been queued yet. */
export interface CheckedCall {
  readonly context: Context;
  readonly dimensions: Dimensions;
  readonly key: { readonly caller: string; readonly dtype: FloatDType; readonly variant: string | undefined };
  readonly attributes: AttentionAttributes;
  /** Queues what the kernels need first, such as the plan. Call it in a scope. */
  inputs(): AttentionInputs;
}

function checkOperands(name: string, { q, k, v }: Pick<AttentionInputs, 'q' | 'k' | 'v'>): Dimensions {
  checkTensor(name, 'q', q, { dtypes: FLOAT_DTYPES, shape: ['B', 'Sq', 'Hq', 'D'] });
  const like = { context: q.context, dtypes: [q.dtype] };
  checkTensor(name, 'k', k, { shape: [q.shape[0], 'Sk', 'Hkv', q.shape[3]], ...like });
  checkTensor(name, 'v', v, { shape: [k.shape[0], k.shape[1], k.shape[2], 'Dv'], ...like });
  const dimensions = dimensionsOf({ q, v });
  const { queryHeads, keyHeads, headSize, valueSize } = dimensions;
  if (queryHeads === 0 || queryHeads % keyHeads !== 0) {
    throw argumentError(
      'INVALID_SHAPE',
      name,
      'the heads of q',
      `a positive multiple of the ${keyHeads} of k`,
      queryHeads,
    );
  }
  for (const [operand, size] of [
    ['q', headSize],
    ['v', valueSize],
  ] as const) {
    if (size >= 1 && size <= MAX_HEAD_SIZE) continue;
    throw argumentError('INVALID_SHAPE', name, `the head size of ${operand}`, `from 1 to ${MAX_HEAD_SIZE}`, size);
  }
  return dimensions;
}

function checkDropout(name: string, { dropout = 0, seed }: AttentionOptions): Dropout | undefined {
  if (typeof dropout !== 'number' || !(dropout >= 0 && dropout < 1)) {
    throw argumentError('INVALID_ARGUMENT', name, 'dropout', 'at least 0 and less than 1', dropout);
  }
  if (dropout > 0 || seed !== undefined) checkInteger(name, 'seed', seed, 0);
  return dropout > 0 ? dropoutOf(dropout, seed as number) : undefined;
}

function checkBand(name: string, windowSize: unknown, causal: boolean, { queryLength, keyLength }: Dimensions): Band {
  const sizes = Array.isArray(windowSize) ? windowSize : [windowSize, windowSize];
  if (windowSize !== undefined && !(sizes.length === 2 && sizes.every((size) => Number.isInteger(size) && size >= 0))) {
    throw argumentError(
      'INVALID_ARGUMENT',
      name,
      'windowSize',
      'a non-negative integer, or a pair of them',
      windowSize,
    );
  }
  const [left = Number.POSITIVE_INFINITY, right = Number.POSITIVE_INFINITY] = sizes;
  return bandOf(queryLength, keyLength, left, causal ? 0 : right);
}

/** Throws unless a mask with these batch items and heads can serve the call. */
export function checkPlanes(
  name: string,
  argument: string,
  [batch, heads]: readonly number[],
  dimensions: Dimensions,
): void {
  const check = (axis: string, actual: number, allowed: number[]): void => {
    if (allowed.includes(actual)) return;
    throw argumentError(
      'INVALID_SHAPE',
      name,
      `the ${axis} of ${argument}`,
      [...new Set(allowed)].join(' or '),
      actual,
    );
  };
  check('batch size', batch, [1, dimensions.batch]);
  check('number of heads', heads, [1, dimensions.keyHeads, dimensions.queryHeads]);
}

function checkLengths(name: string, lengths: readonly number[], { queryLength, keyLength }: Dimensions): void {
  if (lengths[0] === queryLength && lengths[1] === keyLength) return;
  const expected = `[${queryLength}, ${keyLength}], like q and k`;
  throw argumentError('INVALID_SHAPE', name, 'the query and key lengths of mask', expected, lengths);
}

/** Checks all that hides keys. Gives the plan's layout, and the function that gets the plan. */
function checkMask(
  name: string,
  context: Context,
  options: AttentionOptions,
  dimensions: Dimensions,
): { layout: PlanLayout; plan(): Tensor } {
  const { mask, windowSize, blockMask } = options;
  const { queryLength, keyLength } = dimensions;
  const causal = resolveCausal(name, mask, options.causal);
  if (mask !== undefined && windowSize !== undefined) {
    throw argumentError('INVALID_ARGUMENT', name, 'windowSize', 'absent when there is a mask', windowSize);
  }
  if (mask instanceof PreparedMask) {
    const { tensor, layout } = mask.plan;
    if (blockMask !== undefined) {
      throw argumentError(
        'INVALID_ARGUMENT',
        name,
        'blockMask',
        'given to prepareMask when the mask is prepared',
        blockMask,
      );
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
  const source = mask ?? checkBand(name, windowSize, causal, dimensions);
  const request: PlanRequest = { mask: source, causal, queryLength, keyLength, blockMask };
  const layout = layoutFor(name, context, request);
  if (blockMask) checkPlanes(name, 'blockMask', blockMask.shape, dimensions);
  return { layout, plan: () => planFor(name, context, request, layout).tensor };
}

/** Checks the arguments that the forward and the backward share. */
export function checkCall(
  caller: string,
  { q, k, v }: Pick<AttentionInputs, 'q' | 'k' | 'v'>,
  options: AttentionOptions,
): CheckedCall {
  const dimensions = checkOperands(caller, { q, k, v });
  const { context } = q;
  const { scale = 1 / Math.sqrt(dimensions.headSize), sink, variant } = options;
  if (typeof scale !== 'number' || !Number.isFinite(Math.fround(scale))) {
    throw argumentError('INVALID_ARGUMENT', caller, 'scale', 'a finite number', scale);
  }
  if (sink !== undefined)
    checkTensor(caller, 'sink', sink, { context, dtypes: FLOAT_DTYPES, shape: [dimensions.queryHeads] });
  const dropout = checkDropout(caller, options);
  const { layout, plan } = checkMask(caller, context, options, dimensions);
  const key = { caller, dtype: q.dtype as FloatDType, variant };
  forwardOperator.select(context, key);
  return {
    context,
    dimensions,
    key,
    attributes: { layout, scale, dropout },
    inputs: () => ({ q, k, v, plan: plan(), sink: sink && sink.dtype !== 'f32' ? cast(sink, 'f32') : sink }),
  };
}
