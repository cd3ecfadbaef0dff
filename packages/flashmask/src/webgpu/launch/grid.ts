// The host's side of the tile scheduler: how many workgroups a mainloop has, and its uniforms.
import type { Context, FloatDType } from '@wgops/core';
import {
  type AttentionAttributes,
  type AttentionInputs,
  biasStrides,
  type Dimensions,
  dimensionsOf,
} from '../../attention/signatures.js';
import { NO_EXTRAS, type Side, TILE } from '../../plan/layout.js';
import type { Uniform } from '../common/scheduler.js';
import type { ScoreMods } from '../common/score-mods.js';
import { MOST_ROWS } from '../decode/tiling.js';
import type { AttentionKernel, Bindings } from '../variant.js';

/** A call's lengths, with padded head sizes, and its settings. */
export interface AttentionCall extends Dimensions, AttentionAttributes {
  mods?: ScoreMods;
  biasStrides?: readonly number[];
  /** Whether the caller of a backward wants `dk` in f32. */
  wantsF32?: boolean;
}

export function callOf(
  operands: Pick<AttentionInputs, 'q' | 'v' | 'bias'>,
  attributes: AttentionAttributes,
): AttentionCall {
  const [{ bias }, { layout, softcap }] = [operands, attributes];
  const call: AttentionCall = Object.assign(dimensionsOf(operands, layout.key.length), attributes);
  const [hasSoftcap, hasAlibi] = [softcap !== undefined, !!layout.extras?.slopes];
  const hasPositions = hasAlibi && layout.query.positions + layout.key.positions > 0;
  if (hasSoftcap || hasAlibi || bias)
    call.mods = { hasSoftcap, hasAlibi, hasPositions, bias: bias?.dtype as FloatDType };
  if (bias) call.biasStrides = biasStrides(bias);
  return call;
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

function blocksOf(call: AttentionCall, side: Side, blockM: number): number {
  const rows = Math.min(call.layout[side].length, TILE) * (side === 'query' ? packedHeadsOf(call, side) : 1);
  return Math.ceil(rows / blockM);
}

const NO_DROPOUT = { keepScale: 1, threshold: 0, querySeed: 0, keySeed: 0 };
const NO_BIAS = [0, 0, 0];

/** Workgroups of one head that start together, and so share each streamed row in L2. */
const SWIZZLE = 32;

/** The workgroups that it takes to hold every row once. */
export function groupsPerSplit(call: AttentionCall, { side, tile }: AttentionKernel): number {
  return (
    call.batch *
    call.layout[side].tiles *
    blocksOf(call, side, tile.blockM) *
    (call.queryHeads / packedHeadsOf(call, side))
  );
}

export function uniformsOf(call: AttentionCall, side: Side, blockM: number, splits: number): Record<Uniform, number> {
  const { layout, dropout = NO_DROPOUT, queryHeads, softcap = 1, biasStrides: strides = NO_BIAS } = call;
  const { extras = NO_EXTRAS } = layout;
  const { tiles, lists, slots, order } = layout[side];
  const [packedHeads, blocksPerTile] = [packedHeadsOf(call, side), blocksOf(call, side, blockM)];
  const packs = (call.batch * queryHeads) / packedHeads;
  const perPack = tiles * blocksPerTile * splits;
  // Splits stream different rows, so there it is neighbouring heads, in neighbouring memory, that go together.
  const sections = splits > 1 ? perPack : Math.ceil(perPack / SWIZZLE);
  const swizzle = Math.ceil(perPack / Math.max(sections, 1));
  const workTiles = packs * sections * swizzle;
  return {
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
    slopes: extras.slopes,
    slopeStride: extras.slopeStride,
    sinks: extras.sinks,
    lengths: extras.lengths,
    pages: extras.pages,
    pageShift: extras.pageShift,
    biasItemStride: strides[0],
    biasHeadStride: strides[1],
    biasRowStride: strides[2],
    scale: call.scale,
    softcap,
    perSoftcap: 1 / softcap,
    keepScale: dropout.keepScale,
    threshold: dropout.threshold,
    querySeed: dropout.querySeed,
    keySeed: dropout.keySeed,
  };
}

export function launch(
  context: Context,
  call: AttentionCall,
  kernel: AttentionKernel,
  bindings: Bindings,
  splits = 1,
): void {
  kernel.launch(context, bindings, uniformsOf(call, kernel.side, kernel.tile.blockM, splits));
}
