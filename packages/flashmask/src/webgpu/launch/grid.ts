// The host's side of the tile scheduler: how many workgroups a mainloop has, and its uniforms.
import type { Context } from '@wgops/core';
import {
  type AttentionAttributes,
  type AttentionInputs,
  type Dimensions,
  dimensionsOf,
} from '../../attention/signatures.js';
import { type Side, TILE } from '../../plan/layout.js';
import { MOST_ROWS } from '../decode/tiling.js';
import type { AttentionKernel, Bindings } from '../variant.js';

/** A call's lengths, with padded head sizes, and its settings. */
export interface AttentionCall extends Dimensions, AttentionAttributes {
  /** Whether the caller of a backward wants `dk` in f32. */
  wantsF32?: boolean;
}

export function callOf(operands: Pick<AttentionInputs, 'q' | 'v'>, attributes: AttentionAttributes): AttentionCall {
  return Object.assign(dimensionsOf(operands), attributes);
}

/**
 * The query heads that one workgroup handles. dK and dV sum over all the heads that share a key. Queries pack several
 * heads (packed GQA) only to fill a tile, and only if those heads share their mask too.
 */
export function packedHeadsOf({ queryHeads, keyHeads, queryLength, layout }: AttentionCall, side: Side): number {
  return side === 'key' || (queryLength < TILE && layout.heads <= keyHeads) ? queryHeads / keyHeads : 1;
}

/** Whether a call has far fewer queries than keys. Only those are split, so self-attention never compiles the combine. */
export function isDecoding({ queryLength, keyLength }: AttentionCall): boolean {
  return keyLength >= 4 * Math.max(queryLength, TILE);
}

/** Whether it also has so few rows to a key head that it mostly waits for memory. */
export function hasFewRows(call: AttentionCall): boolean {
  return isDecoding(call) && call.queryLength * packedHeadsOf(call, 'query') <= MOST_ROWS;
}

function blocksOf(call: AttentionCall, { side, tile }: AttentionKernel): number {
  const rows = Math.min(call.layout[side].length, TILE) * (side === 'query' ? packedHeadsOf(call, side) : 1);
  return Math.ceil(rows / tile.blockM);
}

const NO_DROPOUT = { keepScale: 1, threshold: 0, querySeed: 0, keySeed: 0 };

/** Workgroups of one head that start together, and so share each streamed row in L2. */
const SWIZZLE = 32;

/** The workgroups that it takes to hold every row once. */
export function groupsPerSplit(call: AttentionCall, kernel: AttentionKernel): number {
  const { side } = kernel;
  return call.batch * call.layout[side].tiles * blocksOf(call, kernel) * (call.queryHeads / packedHeadsOf(call, side));
}

export function launch(
  context: Context,
  call: AttentionCall,
  kernel: AttentionKernel,
  bindings: Bindings,
  splits = 1,
): void {
  const { layout, dropout = NO_DROPOUT, queryHeads } = call;
  const { side } = kernel;
  const { tiles, lists, slots, order } = layout[side];
  const [packedHeads, blocksPerTile] = [packedHeadsOf(call, side), blocksOf(call, kernel)];
  const packs = (call.batch * queryHeads) / packedHeads;
  const perPack = tiles * blocksPerTile * splits;
  // Splits stream different rows, so there it is neighbouring heads, in neighbouring memory, that go together.
  const sections = splits > 1 ? perPack : Math.ceil(perPack / SWIZZLE);
  const swizzle = Math.ceil(perPack / Math.max(sections, 1));
  const workTiles = packs * sections * swizzle;
  const uniforms = {
    workTiles,
    queryLength: call.queryLength,
    keyLength: call.keyLength,
    queryHeads,
    keyHeads: call.keyHeads,
    packedHeads,
    perPackedHeads: 1 / packedHeads,
    packs,
    swizzle,
    blocksPerTile,
    splits,
    sliceStride: layout.batch === 1 ? 0 : layout.heads,
    sliceHeads: queryHeads / layout.heads,
    bounds: layout.bounds,
    lists,
    slots,
    order,
    queryPositions: layout.query.positions,
    keyPositions: layout.key.positions,
    scale: call.scale,
    keepScale: dropout.keepScale,
    threshold: dropout.threshold,
    querySeed: dropout.querySeed,
    keySeed: dropout.keySeed,
  };
  kernel.launch(context, bindings, uniforms);
}
