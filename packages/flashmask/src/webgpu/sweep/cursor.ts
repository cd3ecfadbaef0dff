import { wgsl } from '@wgops/core/kernel';
import { TILE_KIND_FUNCTION, TILE_KINDS } from '@wgops/mask/kernel';
import { LINE_HEADER, MIXED, otherSide, type Side, TILE } from '../../plan/layout.js';

/** Only a row tile's line can overflow, and its last run is then classified a tile at a time. */
const CLASSIFY_MIXED = `
  if (kind == ${MIXED}u) {
    let at = params.bounds / 4u + 2u * (line.plane * tiles + tile);
    let rows = vec2u(line.task.tile * ${TILE}u, min((line.task.tile + 1u) * ${TILE}u, params.queryLength));
    kind = tileKind(vec4i(plan[at]), vec4i(plan[at + 1u]), i32(rows.x), i32(rows.y));
    end = tile + 1u;
  }`;

/**
 * Declares the walk along a line of the plan, which is uniform in a workgroup: `lineOf`, `firstStep`, and `advance`,
 * which within a run is one addition. A line's splits take equal numbers of its visited tiles, whatever the mask.
 * Past the line's end, a cursor stays on a masked step of rows that do not exist.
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
      // Visited rows before this split's, and its steps.
      skip: u32,
      steps: u32,
    }
    struct Cursor {
      // The step's first streamed row, and the row at which its run ends.
      token: u32,
      end: u32,
      slot: u32,
      masked: bool,
    }
    fn lineOf(task: Task, head: u32) -> Line {
      let index = sliceOf(task.batch, head) * tilesIn(params.${side}Length) + task.tile;
      let start = params.lines + index * (${LINE_HEADER}u + params.slots);
      let visited = min(planWord(start), ${length});
      let share = (tilesIn(visited) + params.splits - 1u) / params.splits * ${TILE}u;
      let skip = min(task.split * share, visited);
      let steps = (min(share, visited - skip) + ${step - 1}u) / ${step}u;
      return Line(task, head, start + ${LINE_HEADER}u, planWord(start + 1u), skip, steps);
    }
    // Moves to the first step that is \`skip\` visited rows past the end of the cursor's run.
    fn seek(line: Line, cursor: ptr<function, Cursor>, skip: u32) {
      let tiles = tilesIn(${length});
      var tile = cursor.end / ${TILE}u;
      var left = skip / ${TILE}u;
      *cursor = Cursor(tiles * ${TILE}u, tiles * ${TILE}u, cursor.slot, true);
      while (tile < tiles) {
        let runEnd = select(tiles, min(planWord(line.runs + cursor.slot + 1u) >> 2u, tiles), cursor.slot + 1u < params.slots);
        var end = max(runEnd, tile);
        var kind = planWord(line.runs + cursor.slot) & 3u;
        ${side === 'query' && CLASSIFY_MIXED}
        cursor.slot += u32(end >= runEnd);
        let visited = select(end - tile, 0u, kind == ${TILE_KINDS.skipped}u);
        if (left < visited) {
          *cursor = Cursor((tile + left) * ${TILE}u, end * ${TILE}u, cursor.slot, kind == ${TILE_KINDS.masked}u);
          break;
        }
        left -= visited;
        tile = end;
      }
    }
    fn firstStep(line: Line) -> Cursor {
      var cursor = Cursor();
      seek(line, &cursor, line.skip);
      return cursor;
    }
    fn advance(line: Line, cursor: ptr<function, Cursor>) {
      cursor.token += ${step}u;
      if (cursor.token >= cursor.end) { seek(line, cursor, 0u); }
    }
    // The index of an item of a step's row. Past the end the last row repeats, so that a weight of zero meets this
    // batch item's own data. All but one product and the minimum is the same in every step.
    fn streamedIndex(line: Line, token: u32, row: u32, item: u32, items: u32) -> u32 {
      let stride = params.${otherSide(side)}Heads * items;
      let first = line.task.batch * ${length} * stride + ${side === 'query' ? 'line.task.keyHead' : 'line.head'} * items + item;
      return min(token * stride + (first + row * stride), first + (${length} - 1u) * stride);
    }
    // Keys past the end are hidden by their records. Queries past the end have a weight of zero by their lse.
    fn needsMask(at: Cursor) -> bool {
      return at.masked${side === 'query' && ` | (at.token + ${step}u > ${length})`};
    }`;
}
