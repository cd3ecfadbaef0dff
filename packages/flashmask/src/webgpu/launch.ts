import type { Context, Tensor } from '@wgops/core';
import { dispatch } from '@wgops/core/kernel';
import type { AttentionAttributes, Dimensions } from '../attention/signatures.js';
import { otherSide, type Side, TILE } from '../plan/layout.js';
import type { Sweep } from './variant.js';

/** A call's lengths, with padded head sizes, and its settings. */
export type SweepCall = Dimensions & AttentionAttributes;

/**
 * The query heads that one workgroup handles. Keys' gradients sum over all the heads that share them. Queries take
 * several heads only to fill a tile, and only if those heads share their mask too.
 */
export function foldOf({ queryHeads, keyHeads, queryLength, layout }: SweepCall, side: Side): number {
  return side === 'key' || (queryLength < TILE && layout.heads <= keyHeads) ? queryHeads / keyHeads : 1;
}

function blocksOf(call: SweepCall, side: Side, { source }: Sweep): number {
  const rows = Math.min(call.layout[side].length, TILE) * (side === 'query' ? foldOf(call, side) : 1);
  return Math.ceil(rows / source.rows);
}

/** What a large GPU's cache keeps, of the rows that stream past. */
const CACHE_BYTES = 2 ** 24;

/** How many folds of heads start together: as many as share the cache, and a divisor of their number. */
function togetherOf(call: SweepCall, side: Side): number {
  const folds = (call.batch * call.queryHeads) / foldOf(call, side);
  const streamed = otherSide(side);
  const streamedBytes =
    2 * call.batch * call[`${streamed}Length`] * call[`${streamed}Heads`] * (call.headSize + call.valueSize);
  // With one tile no row streams twice, and neighbouring heads read neighbouring memory.
  let together =
    call.layout[side].tiles === 1 ? folds : Math.min(folds, Math.ceil((folds * CACHE_BYTES) / streamedBytes));
  while (folds % together > 0) together--;
  return together;
}

/** The workgroups that it takes to own every row once. */
export function ownerGroups(call: SweepCall, side: Side, sweep: Sweep): number {
  return call.batch * call.layout[side].tiles * blocksOf(call, side, sweep) * (call.queryHeads / foldOf(call, side));
}

export function launchSweep(
  context: Context,
  call: SweepCall,
  side: Side,
  sweep: Sweep,
  bindings: Readonly<Record<string, Tensor | undefined>>,
  splits = 1,
): void {
  const { layout, dropout = { keepScale: 1, threshold: 0, querySeed: 0, keySeed: 0 } } = call;
  const { queryLength, keyLength, queryHeads, keyHeads, scale } = call;
  const { lines, slots, order } = layout[side];
  dispatch(context, sweep, {
    bindings,
    uniforms: {
      ...{ queryLength, keyLength, queryHeads, keyHeads, scale, lines, slots, order, splits },
      ...dropout,
      together: togetherOf(call, side),
      fold: foldOf(call, side),
      blocks: blocksOf(call, side, sweep),
      sliceStride: layout.batch === 1 ? 0 : layout.heads,
      sliceHeads: queryHeads / layout.heads,
      bounds: layout.bounds,
      queryPositions: layout.query.positions,
      keyPositions: layout.key.positions,
    },
    groups: ownerGroups(call, side, sweep) * splits,
  });
}
