import { type Context, cast, type FloatDType, stopGradient, type Tensor, WgopsError } from '@wgops/core';
import { argumentError, checkInteger, isTraced } from '@wgops/core/internal';
import { checkTensor, FLOAT_DTYPES } from '@wgops/core/kernel';
import { type Dropout, dropoutOf } from '../dropout.js';
import { extendedLayout, extendOperator } from '../plan/extend.js';
import { checkAxis, checkHiding } from './hiding.js';
import { forwardOperator } from './operators.js';
import type { AttentionOptions } from './options.js';
import { type AttentionAttributes, type AttentionInputs, type Dimensions, dimensionsOf } from './signatures.js';

type Operands = Pick<AttentionInputs, 'q' | 'k' | 'v'>;

const MAX_HEAD_SIZE = 512;
/** For latent attention's decoding, whose keys are its values and 64 rotary features. */
const MAX_FORWARD_HEAD_SIZE = 576;
const LEAST_PAGE = 16;
/** Within these, no product in a kernel's soft cap leaves f32's range. */
const SOFTCAPS = [1e-9, 1e18];

/** A call whose arguments are all sound, and for which nothing has been queued yet. */
export interface CheckedCall {
  readonly context: Context;
  readonly dimensions: Dimensions;
  readonly key: { readonly caller: string; readonly dtype: FloatDType; readonly variant: string | undefined };
  readonly attributes: AttentionAttributes;
  /** Queues what the kernels need first, such as the plan. Call it in a scope. */
  inputs(): AttentionInputs;
}

function checkOperands(name: string, { q, k, v }: Operands, isPaged: boolean): Dimensions {
  checkTensor(name, 'q', q, { dtypes: FLOAT_DTYPES, shape: ['B', 'Sq', 'Hq', 'D'] });
  const like = { context: q.context, dtypes: [q.dtype] };
  checkTensor(name, 'k', k, {
    shape: [...(isPaged ? ['pool', 'pageSize'] : [q.shape[0], 'Sk']), 'Hkv', q.shape[3]],
    ...like,
  });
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
  for (const [operand, size, most] of [
    ['q', headSize, MAX_FORWARD_HEAD_SIZE],
    ['v', valueSize, MAX_HEAD_SIZE],
  ] as const) {
    if (size >= 1 && size <= most) continue;
    throw argumentError('INVALID_SHAPE', name, `the head size of ${operand}`, `from 1 to ${most}`, size);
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

/** Checks the options of a key cache, and gives the number of keys that it has room for. */
function checkCache(name: string, { q, k }: Operands, { keyLengths, blockTable }: AttentionOptions): number {
  const [[batch], [pool, pageSize], rule] = [q.shape, k.shape, { context: q.context, dtypes: ['i32' as const] }];
  if (keyLengths !== undefined || blockTable !== undefined)
    checkTensor(name, 'keyLengths', keyLengths, { shape: [batch], ...rule });
  if (blockTable === undefined) return k.shape[1];
  checkTensor(name, 'blockTable', blockTable, { shape: [batch, 'pages'], ...rule });
  if (pool === 0 || pageSize < LEAST_PAGE || !Number.isInteger(Math.log2(pageSize))) {
    const expected = `one or more pages of a power of two from ${LEAST_PAGE} tokens`;
    throw argumentError('INVALID_SHAPE', name, 'with blockTable, k', expected, k.shape);
  }
  return blockTable.shape[1] * pageSize;
}

/** Checks the options that change scores. */
function checkScores(
  name: string,
  { context, dtype }: Tensor,
  options: AttentionOptions,
  dimensions: Dimensions,
): void {
  const { softcap, alibiSlopes, bias } = options;
  const { batch, queryHeads, queryLength, keyLength } = dimensions;
  if (softcap !== undefined && !(typeof softcap === 'number' && softcap >= SOFTCAPS[0] && softcap <= SOFTCAPS[1])) {
    throw argumentError('INVALID_ARGUMENT', name, 'softcap', 'a positive number, from 1e-9 to 1e18', softcap);
  }
  if (alibiSlopes !== undefined) {
    const shape = alibiSlopes?.shape?.length === 2 ? [batch, queryHeads] : [queryHeads];
    checkTensor(name, 'alibiSlopes', alibiSlopes, { context, dtypes: ['f32'], shape });
    if (isTraced(alibiSlopes)) throw new WgopsError('NO_GRADIENT', name, 'alibiSlopes has no gradient, but bias has');
  }
  if (bias === undefined) return;
  checkTensor(name, 'bias', bias, {
    context,
    dtypes: [...new Set([dtype, 'f32' as const])],
    shape: ['B', 'Hq', 'Sq', keyLength],
  });
  for (const [axis, [what, size]] of Object.entries({
    'batch size': batch,
    'number of heads': queryHeads,
    'number of rows': queryLength,
  }).entries()) {
    checkAxis(name, `the ${what} of bias`, bias.shape[axis], [1, size]);
  }
}

/** Checks the arguments that the forward and the backward share. */
export function checkCall(
  caller: string,
  operands: Operands,
  options: AttentionOptions,
  isBackward = false,
): CheckedCall {
  const { q, k, v } = operands;
  const { sink, variant, softcap, alibiSlopes, bias, keyLengths, blockTable } = options;
  const stored = checkOperands(caller, operands, blockTable !== undefined);
  const dimensions = { ...stored, keyLength: checkCache(caller, operands, options) };
  const { context } = q;
  const { scale = 1 / Math.sqrt(dimensions.headSize) } = options;
  if (typeof scale !== 'number' || !Number.isFinite(Math.fround(scale))) {
    throw argumentError('INVALID_ARGUMENT', caller, 'scale', 'a finite number', scale);
  }
  if (sink !== undefined)
    checkTensor(caller, 'sink', sink, { context, dtypes: FLOAT_DTYPES, shape: [dimensions.queryHeads] });
  checkScores(caller, q, options, dimensions);
  const hasBackward = isBackward || [q, k, v, sink, bias].some((x) => x !== undefined && isTraced(x));
  if (hasBackward && (blockTable || dimensions.headSize > MAX_HEAD_SIZE)) {
    const cause = blockTable ? 'blockTable' : `a head size above ${MAX_HEAD_SIZE}`;
    throw new WgopsError('NO_GRADIENT', caller, `attention with ${cause} has no gradient`);
  }
  const dropout = checkDropout(caller, options);
  const hiding = checkHiding(caller, context, options, dimensions);
  const key = { caller, dtype: q.dtype as FloatDType, variant };
  forwardOperator.select(context, key);

  const extras = { alibiSlopes, keyLengths, blockTable, sink: bias && sink };
  const layout =
    alibiSlopes || keyLengths || extras.sink ? extendedLayout(hiding.layout, extras, k.shape[1]) : undefined;
  const planWith = (sink: Tensor | undefined): Tensor => {
    if (!layout) return hiding.plan();
    const window = hasBackward || context.backend === 'cpu' ? undefined : hiding.window;
    return extendOperator.run(context, {
      caller,
      dtype: 'i32',
      inputs: { ...extras, sink: bias && sink && stopGradient(sink), plan: window ? undefined : hiding.plan() },
      outputs: { plan: { shape: [layout.words], dtype: 'u32' } },
      attributes: { layout, pool: k.shape[0], left: window?.left ?? 0, right: window?.right ?? 0 },
    }).plan;
  };
  const inputs = (): AttentionInputs => {
    const wideSink = sink && sink.dtype !== 'f32' ? cast(sink, 'f32') : sink;
    return { q, k, v, bias, plan: planWith(wideSink), sink: wideSink };
  };
  return { context, dimensions, key, attributes: { layout: layout ?? hiding.layout, scale, dropout, softcap }, inputs };
}
