// The host's side of the tile scheduler: how many workgroups a mainloop has, and its uniforms.
import type { Context, Tensor } from '@wgops/core';
import { dispatch, scaledToGpu } from '@wgops/core/kernel';
import {
  type AttentionAttributes,
  type AttentionInputs,
  type Dimensions,
  dimensionsOf,
} from '../../attention/signatures.js';
import { otherSide, type Side, TILE } from '../../plan/layout.js';
import type { AttentionKernel } from '../variant.js';

/** A call's lengths, with padded head sizes, and its settings. */
export type AttentionCall = Dimensions & AttentionAttributes;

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

function blocksOf(call: AttentionCall, { side, tile }: AttentionKernel): number {
  const rows = Math.min(call.layout[side].length, TILE) * (side === 'query' ? packedHeadsOf(call, side) : 1);
  return Math.ceil(rows / tile.blockM);
}

const NO_DROPOUT = { keepScale: 1, threshold: 0, querySeed: 0, keySeed: 0 };

/** Workgroups of one head that start together, and so share each streamed row in L2. */
const SWIZZLE = 32;

/** Workgroups that share the work tiles of a redo. They fill an H200 a few times. */
const REDO_GROUPS = 1024;

/** The workgroups that it takes to hold every row once. */
export function groupsPerSplit(call: AttentionCall, kernel: AttentionKernel): number {
  const { side } = kernel;
  return call.batch * call.layout[side].tiles * blocksOf(call, kernel) * (call.queryHeads / packedHeadsOf(call, side));
}

export function launch(
  context: Context,
  call: AttentionCall,
  kernel: AttentionKernel,
  bindings: Readonly<Record<string, Tensor | undefined>>,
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
  const groups = kernel.isRedo ? Math.min(workTiles, scaledToGpu(context, REDO_GROUPS)) : workTiles;
  // The host does not know what a mask hides, so this is the work of a full one.
  const streamedRows = (layout[otherSide(side)].length * (side === 'key' ? packedHeads : 1)) / splits;
  const flopsPerGroup = Math.ceil(workTiles / Math.max(groups, 1)) * streamedRows * kernel.flopsPerRow;
  dispatch(context, kernel.shader, { bindings, uniforms, groups, flopsPerGroup });
}
