import { type Elements, type KernelCall, loadElements, storeElements } from '@wgops/core/kernel';
import { TILE_KINDS, tileKind } from '@wgops/mask/kernel';
import {
  LIST_HEADER,
  MIXED,
  otherSide,
  type PlanLayout,
  planeFor,
  type Side,
  type SideLayout,
  SUBTILE,
  SUBTILES,
  TILE,
  WORK_UNIT,
} from './layout.js';
import type { PlanSignature } from './operator.js';
import { BoundsTree } from './tree.js';
import { type Summary, visibleRangeOf } from './visible.js';

/** The kind of the tile at `other` along a list, and the end of a range from it whose tiles all have that kind. */
type RangeAt = (other: number) => [kind: number, end: number];

/** Writes a list's runs into `slots`, and gives the number of rows in the tiles that it visits. */
function writeRuns(slots: Uint32Array, across: SideLayout, rangeAt: RangeAt): number {
  const runs: number[] = [];
  let visited = 0;
  for (let other = 0, previous = -1; other < across.tiles; ) {
    const [kind, end] = rangeAt(other);
    if (kind !== previous) runs.push((other << 2) | kind);
    if (kind !== TILE_KINDS.skipped) visited += Math.min(end * TILE, across.length) - other * TILE;
    [other, previous] = [end, kind];
  }
  slots.fill(across.tiles << 2).set(runs.slice(0, slots.length));
  if (runs.length > slots.length) slots[slots.length - 1] |= MIXED;
  return visited;
}

function writeSide(
  plan: Uint32Array,
  side: Side,
  summary: Summary,
  { inputs, attributes: layout }: Omit<PlanSignature, 'outputs'>,
): void {
  const blocks = inputs.blockMask && loadElements(inputs.blockMask);
  const { query, key } = layout;
  const { tiles, slots, lists, order } = layout[side];
  for (let slice = 0; slice < layout.batch * layout.heads; slice++) {
    const planeIn = (shape: readonly number[] = [1, 1]): number =>
      planeFor(shape, Math.floor(slice / layout.heads), slice % layout.heads, layout.heads);
    const [plane, blockPlane] = [planeIn(inputs.bounds.shape), planeIn(inputs.blockMask?.shape)];
    const tree = summary.trees[plane];
    const rangeAt = (tile: number, other: number): ReturnType<RangeAt> => {
      const [rowTile, keyTile] = side === 'query' ? [tile, other] : [other, tile];
      const [start, end] = [rowTile * TILE, Math.min((rowTile + 1) * TILE, query.length)];
      const kind = tree.kindOf(keyTile, start, end);
      if (blocks) {
        const isShown = blocks[(blockPlane * query.tiles + rowTile) * key.tiles + keyTile] !== 0;
        return [isShown ? kind : TILE_KINDS.skipped, other + 1];
      }
      if (side === 'query') return [kind, tree.keyRangeEnd(keyTile, start, end)];
      return [kind, tree.rowRangeEnd(keyTile, rowTile, query.tiles)];
    };
    const work = Array.from({ length: tiles }, (_, tile) => {
      const list = plan.subarray(lists + (slice * tiles + tile) * (LIST_HEADER + slots));
      const runs = list.subarray(LIST_HEADER, LIST_HEADER + slots);
      list.set([
        writeRuns(runs, layout[otherSide(side)], (other) => rangeAt(tile, other)),
        plane,
        ...Array.from({ length: SUBTILES }, (_, subtile) =>
          visibleRangeOf(summary, layout, side, plane, tile * TILE + subtile * SUBTILE),
        ).flat(),
      ]);
      return Math.ceil(list[0] / WORK_UNIT);
    });
    plan.set(
      [...work.keys()].sort((a, b) => work[b] - work[a]),
      order + slice * tiles,
    );
  }
}

/** The kind of one tile, by a mask plane's bounds. */
export function kindAt(bounds: Elements, layout: PlanLayout, plane: number, rowTile: number, keyTile: number): number {
  const start = rowTile * TILE;
  return tileKind(bounds, plane * layout.key.tiles + keyTile, start, Math.min(start + TILE, layout.query.length));
}

export function cpuPlan(call: KernelCall<PlanSignature>): void {
  const { inputs, attributes: layout } = call;
  const plan = new Uint32Array(layout.words);
  const [canonical, bounds] = [loadElements(inputs.canonical), loadElements(inputs.bounds)];
  plan.set(canonical);
  plan.set(bounds, layout.bounds);
  const [batch, heads, keyTiles] = inputs.bounds.shape;
  const treeOf = (_: unknown, plane: number): BoundsTree =>
    new BoundsTree(bounds.subarray(8 * plane * keyTiles, 8 * (plane + 1) * keyTiles));
  const summary = { canonical, trees: Array.from({ length: batch * heads }, treeOf) };
  for (const side of ['query', 'key'] as const) {
    writeSide(plan, side, summary, call);
    const positions = inputs[`${side}Positions`];
    if (positions) plan.set(loadElements(positions), layout[side].positions);
  }
  storeElements(call.outputs.plan, plan);
}
