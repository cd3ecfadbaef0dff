import type { Context, Tensor } from '@wgops/core';
import { dispatch, scaledToGpu } from '@wgops/core/kernel';
import {
  type AttentionAttributes,
  type AttentionInputs,
  type Dimensions,
  dimensionsOf,
} from '../attention/signatures.js';
import { otherSide, type Side, TILE } from '../plan/layout.js';
import type { Sweep } from './variant.js';

/** A call's lengths, with padded head sizes, and its settings. */
export type SweepCall = Dimensions & AttentionAttributes;

export function callOf(operands: Pick<AttentionInputs, 'q' | 'v'>, attributes: AttentionAttributes): SweepCall {
  return Object.assign(dimensionsOf(operands), attributes);
}

/**
 * The query heads that one workgroup handles. Keys' gradients sum over all the heads that share them. Queries take
 * several heads only to fill a tile, and only if those heads share their mask too.
 */
export function foldOf({ queryHeads, keyHeads, queryLength, layout }: SweepCall, side: Side): number {
  return side === 'key' || (queryLength < TILE && layout.heads <= keyHeads) ? queryHeads / keyHeads : 1;
}

function blocksOf(call: SweepCall, { side, tile }: Sweep): number {
  const rows = Math.min(call.layout[side].length, TILE) * (side === 'query' ? foldOf(call, side) : 1);
  return Math.ceil(rows / tile.rows);
}

const NO_DROPOUT = { keepScale: 1, threshold: 0, querySeed: 0, keySeed: 0 };

/** Workgroups of one head that start together, and so fetch each streamed row from memory once between them. */
const COHORT = 32;

/** Workgroups that share the tasks of a redo. They fill an H200 a few times. */
const REDO_GROUPS = 1024;

/** The workgroups that it takes to own every row once. */
export function ownerGroups(call: SweepCall, sweep: Sweep): number {
  const { side } = sweep;
  return call.batch * call.layout[side].tiles * blocksOf(call, sweep) * (call.queryHeads / foldOf(call, side));
}

export function launchSweep(
  context: Context,
  call: SweepCall,
  sweep: Sweep,
  bindings: Readonly<Record<string, Tensor | undefined>>,
  splits = 1,
): void {
  const { layout, dropout = NO_DROPOUT, queryHeads } = call;
  const { side } = sweep;
  const { tiles, lines, slots, order } = layout[side];
  const [fold, blocks] = [foldOf(call, side), blocksOf(call, sweep)];
  const folds = (call.batch * queryHeads) / fold;
  const shares = tiles * blocks * splits;
  // Splits stream different rows, so there it is neighbouring heads, in neighbouring memory, that go together.
  const cohorts = splits > 1 ? shares : Math.ceil(shares / COHORT);
  const cohort = Math.ceil(shares / Math.max(cohorts, 1));
  const tasks = folds * cohorts * cohort;
  const uniforms = {
    tasks,
    queryLength: call.queryLength,
    keyLength: call.keyLength,
    queryHeads,
    keyHeads: call.keyHeads,
    fold,
    perFold: 1 / fold,
    folds,
    cohort,
    blocks,
    splits,
    sliceStride: layout.batch === 1 ? 0 : layout.heads,
    sliceHeads: queryHeads / layout.heads,
    bounds: layout.bounds,
    lines,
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
  const groups = sweep.isRedo ? Math.min(tasks, scaledToGpu(context, REDO_GROUPS)) : tasks;
  // The host does not know what a mask hides, so this is the work of a full one.
  const streamedRows = (layout[otherSide(side)].length * (side === 'key' ? fold : 1)) / splits;
  const flopsPerGroup = Math.ceil(tasks / Math.max(groups, 1)) * streamedRows * sweep.flopsPerRow;
  dispatch(context, sweep.shader, { bindings, uniforms, groups, flopsPerGroup });
}
