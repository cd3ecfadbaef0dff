import { type Elements, type Kernel, loadElements, storeElements } from '@wgops/core/kernel';
import { TILE_KINDS, tileKind } from '@wgops/mask/kernel';
import {
  LINE_HEADER,
  MIXED,
  otherSide,
  type PlanLayout,
  planeFor,
  type Side,
  STRIP,
  STRIPS,
  TILE,
  WORK_UNIT,
} from './layout.js';
import type { PlanSignature } from './operator.js';
import { spanOf } from './spans.js';

/** Writes the runs of `kinds` into `runs`. */
function writeRuns(kinds: readonly number[], runs: Uint32Array): void {
  const starts = kinds.flatMap((kind, tile) => (kind === kinds[tile - 1] ? [] : [(tile << 2) | kind]));
  runs.fill(kinds.length << 2).set(starts.slice(0, runs.length));
  if (starts.length > runs.length) runs[runs.length - 1] |= MIXED;
}

function writeSide(
  plan: Uint32Array,
  side: Side,
  { inputs, attributes: layout }: Omit<PlanSignature, 'outputs'>,
): void {
  const bounds = loadElements(inputs.bounds);
  const summary = { canonical: loadElements(inputs.canonical), bounds };
  const blocks = inputs.blockMask && loadElements(inputs.blockMask);
  const { tiles, slots, lines, order } = layout[side];
  for (let slice = 0; slice < layout.batch * layout.heads; slice++) {
    const planeIn = (shape: readonly number[] = [1, 1]): number =>
      planeFor(shape, Math.floor(slice / layout.heads), slice % layout.heads, layout.heads);
    const [plane, blockPlane] = [planeIn(inputs.bounds.shape), planeIn(inputs.blockMask?.shape)];
    const kindOf = (rowTile: number, keyTile: number): number =>
      blocks?.[(blockPlane * layout.query.tiles + rowTile) * layout.key.tiles + keyTile] === 0
        ? TILE_KINDS.skipped
        : kindAt(bounds, layout, plane, rowTile, keyTile);
    const work = Array.from({ length: tiles }, (_, tile) => {
      const kinds = Array.from({ length: layout[otherSide(side)].tiles }, (_, other) =>
        side === 'query' ? kindOf(tile, other) : kindOf(other, tile),
      );
      const line = plan.subarray(lines + (slice * tiles + tile) * (LINE_HEADER + slots));
      const rowsIn = (other: number): number => Math.min(TILE, layout[otherSide(side)].length - other * TILE);
      line.set([
        kinds.reduce((rows, kind, other) => rows + (kind === TILE_KINDS.skipped ? 0 : rowsIn(other)), 0),
        plane,
        ...Array.from({ length: STRIPS }, (_, strip) =>
          spanOf(summary, layout, side, plane, tile * TILE + strip * STRIP),
        ).flat(),
      ]);
      writeRuns(kinds, line.subarray(LINE_HEADER, LINE_HEADER + slots));
      return Math.ceil(line[0] / WORK_UNIT);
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

export const cpuPlan: Kernel<PlanSignature> = {
  backend: 'cpu',
  dtypes: ['i32'],
  variant: 'reference',
  run(call): void {
    const { inputs, attributes: layout } = call;
    const plan = new Uint32Array(layout.words);
    plan.set(loadElements(inputs.canonical));
    plan.set(loadElements(inputs.bounds), layout.bounds);
    for (const side of ['query', 'key'] as const) {
      writeSide(plan, side, call);
      const positions = inputs[`${side}Positions`];
      if (positions) plan.set(loadElements(positions), layout[side].positions);
    }
    storeElements(call.outputs.plan, plan);
  },
};
