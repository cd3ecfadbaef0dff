import type { Context, Tensor } from '@wgops/core';
import { argumentError } from '@wgops/core/internal';
import { cachedTensor, checkTensor } from '@wgops/core/kernel';
import { Mask } from '@wgops/mask';
import { recordsOf, summarizeMask } from '@wgops/mask/kernel';
import { type Band, bandRecords } from './band.js';
import { type PlanLayout, planLayout, TILE } from './layout.js';
import { planOperator } from './operator.js';
import { restrictOperator, type Window } from './restrict.js';

/** A plan's tensor, with what it takes to read it. */
export interface Plan {
  readonly tensor: Tensor;
  readonly layout: PlanLayout;
}

/** All that goes into a plan. The mask has been checked, and agrees with the lengths. */
export interface PlanRequest {
  readonly mask: Mask | Band | Tensor;
  /** Whether a tensor's records are in a causal format. */
  readonly causal: boolean;
  readonly queryLength: number;
  readonly keyLength: number;
  /** What narrows `mask`. There is a window wherever there are lengths. */
  readonly window?: Window;
  readonly keyLengths?: Tensor;
  readonly blockMask?: Tensor;
  readonly queryPositions?: Tensor;
  readonly keyPositions?: Tensor;
}

const maskIds = new WeakMap<Mask, number>();
let masksSeen = 0;

function idOf(mask: Mask): number {
  if (!maskIds.has(mask)) maskIds.set(mask, masksSeen++);
  return maskIds.get(mask) as number;
}

/** Checks a block mask's dtype, and that it covers these numbers of rows and keys. */
export function checkBlockMask(caller: string, context: Context, blockMask: Tensor, lengths: readonly number[]): void {
  const shape = ['B', 'Hm', ...lengths.map((length) => Math.ceil(length / TILE))];
  checkTensor(caller, 'blockMask', blockMask, { context, dtypes: ['bool', 'i32', 'u32'], shape });
}

function checkExtras(caller: string, context: Context, request: PlanRequest, [batch, heads]: readonly number[]): void {
  const { blockMask, queryLength, keyLength } = request;
  for (const [name, length] of [
    ['queryPositions', queryLength],
    ['keyPositions', keyLength],
  ] as const) {
    if (request[name] !== undefined)
      checkTensor(caller, name, request[name], { context, dtypes: ['i32'], shape: [length] });
  }
  if (blockMask === undefined) return;
  checkBlockMask(caller, context, blockMask, [queryLength, keyLength]);
  const [blockBatch, blockHeads] = blockMask.shape;
  const batchesFit = batch === 1 || blockBatch === 1 || batch === blockBatch;
  if (!batchesFit || Math.max(heads, blockHeads) % Math.min(heads, blockHeads) !== 0) {
    const expected = `one whose batch and heads go with the mask's ${batch} and ${heads}`;
    throw argumentError('INVALID_SHAPE', caller, 'the shape of blockMask', expected, blockMask.shape);
  }
}

/** The layout that a request's plan will have. Checks the block mask and the positions, and queues nothing. */
export function layoutFor(caller: string, context: Context, request: PlanRequest): PlanLayout {
  const [batch, heads] = 'shape' in request.mask ? request.mask.shape : [1, 1];
  const records = [request.keyLengths?.size ?? batch, heads];
  checkExtras(caller, context, request, records);
  return planLayout({
    lengths: { query: request.queryLength, key: request.keyLength },
    records,
    blocks: request.blockMask?.shape,
    hasPositions: { query: request.queryPositions !== undefined, key: request.keyPositions !== undefined },
  });
}

function build(caller: string, context: Context, request: PlanRequest, layout: PlanLayout): Tensor {
  const { mask, window, keyLengths, queryLength, keyLength, blockMask, queryPositions, keyPositions } = request;
  const [records, causal] =
    mask instanceof Mask
      ? [context.tensor(recordsOf(mask), mask.shape, 'i32'), mask.causal]
      : 'shape' in mask
        ? [mask, request.causal]
        : [bandRecords(caller, context, keyLength, mask), false];
  let summary = summarizeMask(caller, records, { causal, queryLength, tileKeys: TILE });
  if (window) {
    const narrowed = restrictOperator.run(context, {
      caller,
      dtype: 'i32',
      inputs: { canonical: summary.canonical, keyLengths, queryPositions, keyPositions },
      outputs: {
        records: { shape: [keyLengths?.size ?? records.shape[0], records.shape[1], keyLength, 4], dtype: 'i32' },
      },
      attributes: { ...window, causal, queryLength },
    });
    summary = summarizeMask(caller, narrowed.records, { causal: false, queryLength, tileKeys: TILE });
  }
  return planOperator.run(context, {
    caller,
    dtype: 'i32',
    inputs: { ...summary, blockMask, queryPositions, keyPositions },
    outputs: { plan: { shape: [layout.words], dtype: 'u32' } },
    attributes: layout,
  }).plan;
}

/** A new handle on the request's plan: from the context's cache if no tensor, whose contents may change, goes into it. */
export function planFor(caller: string, context: Context, request: PlanRequest, layout: PlanLayout): Plan {
  const { mask, window, keyLengths, queryLength, keyLength, blockMask, queryPositions, keyPositions } = request;
  const make = (): Tensor => build(caller, context, request, layout);
  const source = mask instanceof Mask ? `mask ${idOf(mask)}` : 'from' in mask && `band ${[mask.from, mask.to]}`;
  if (!source || keyLengths || blockMask || queryPositions || keyPositions)
    return { tensor: context.scope(make), layout };
  return {
    tensor: cachedTensor(
      context,
      `flashmask ${source} ${[window?.left, window?.right]} ${queryLength}×${keyLength}`,
      make,
    ),
    layout,
  };
}
