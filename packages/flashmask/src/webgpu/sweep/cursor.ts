import { wgsl } from '@wgops/core/kernel';
import { TILE_KIND_FUNCTION, TILE_KINDS } from '@wgops/mask/kernel';
import { LINE_HEADER, MIXED, otherSide, type Side, TILE } from '../../plan/layout.js';

/** Only a row tile's line can overflow, and its last run is then classified as it comes. */
const CLASSIFY_MIXED = `
  if (kind == ${MIXED}u) {
    let at = params.bounds / 4u + 2u * (line.plane * tiles + tile);
    let rows = vec2u(line.task.tile * ${TILE}u, min((line.task.tile + 1u) * ${TILE}u, params.queryLength));
    kind = tileKind(vec4i(plan[at]), vec4i(plan[at + 1u]), i32(rows.x), i32(rows.y));
    end = tile + 1u;
  }`;

/**
 * Declares the walk along a line of the plan, a step at a time: `lineOf`, `firstStep`, `nextStep` and `isDone`.
 * All of it is uniform in a workgroup. A line that is split deals its tiles out in turn, which balances any mask.
 */
export function cursorDeclarations(side: Side, step: number): string {
  const length = `params.${otherSide(side)}Length`;
  return wgsl`
    ${side === 'query' && TILE_KIND_FUNCTION}
    struct Line {
      task: Task,
      head: u32,
      runs: u32,
      plane: u32,
    }
    struct Cursor {
      // The step's first streamed row.
      token: u32,
      slot: u32,
      // The tile at which the run ends.
      end: u32,
      masked: bool,
    }
    fn lineOf(task: Task, head: u32) -> Line {
      let index = sliceOf(task.batch, head) * tilesIn(params.${side}Length) + task.tile;
      let start = params.lines + index * (${LINE_HEADER}u + params.slots);
      return Line(task, head, start + ${LINE_HEADER}u, planWord(start + 1u));
    }
    fn seek(line: Line, firstTile: u32, firstSlot: u32) -> Cursor {
      let tiles = tilesIn(${length});
      var tile = firstTile;
      var slot = firstSlot;
      while (tile < tiles) {
        var end = tiles;
        if (slot + 1u < params.slots) { end = min(planWord(line.runs + slot + 1u) >> 2u, tiles); }
        if (tile >= end) {
          slot++;
          continue;
        }
        var kind = planWord(line.runs + slot) & 3u;
        ${side === 'query' && CLASSIFY_MIXED}
        if (kind != ${TILE_KINDS.skipped}u) { return Cursor(tile * ${TILE}u, slot, end, kind == ${TILE_KINDS.masked}u); }
        tile += (end - tile + params.splits - 1u) / params.splits * params.splits;
      }
      return Cursor(${length}, 0u, 0u, false);
    }
    fn firstStep(line: Line) -> Cursor {
      return seek(line, line.task.split, 0u);
    }
    fn nextStep(line: Line, at: Cursor) -> Cursor {
      var token = at.token + ${step}u;
      if (token % ${TILE}u == 0u) { token += (params.splits - 1u) * ${TILE}u; }
      if (token < at.end * ${TILE}u) { return Cursor(token, at.slot, at.end, at.masked); }
      return seek(line, token / ${TILE}u, at.slot);
    }
    fn isDone(at: Cursor) -> bool {
      return at.token >= ${length};
    }
    // Keys past the end are hidden by their records. Queries past the end have a weight of zero by their lse.
    fn needsMask(at: Cursor) -> bool {
      return at.masked${side === 'query' && ` || at.token + ${step}u > ${length}`};
    }`;
}
