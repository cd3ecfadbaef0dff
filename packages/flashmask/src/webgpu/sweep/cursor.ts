import { unroll } from '@wgops/core/internal';
import { wgsl } from '@wgops/core/kernel';
import { TILE_KIND_FUNCTION, TILE_KINDS } from '@wgops/mask/kernel';
import { LINE_HEADER, LINE_SPANS, MIXED, otherSide, type Side, STRIP, STRIPS, TILE } from '../../plan/layout.js';
import type { Tile } from './roles.js';

/** Only a row tile's line can overflow, and its last run is then classified a tile at a time. */
const CLASSIFY_MIXED = `
  if (kind == ${MIXED}u) {
    let at = params.bounds / 4u + 2u * (line.plane * tiles + tile);
    let rows = vec2u(line.task.tile * ${TILE}u, min((line.task.tile + 1u) * ${TILE}u, params.queryLength));
    kind = tileKind(vec4i(plan[at]), vec4i(plan[at + 1u]), i32(rows.x), i32(rows.y));
    end = tile + 1u;
  }`;

/** Keys have a line for each of their query heads. */
const FIND_WORK = `
  // If the cursor is past its line's end, moves on to the task's next line that has any step.
  fn findWork(line: ptr<function, Line>, cursor: ptr<function, Cursor>) {
    while (!exists(*cursor) & (line.head + 1u < line.task.endHead)) {
      *line = lineOf(line.task, line.head + 1u);
      *cursor = firstStep(*line);
    }
  }`;

/** Declares `Line` and `lineOf(task, head)`: the part of a line of the plan that one workgroup walks. */
function declareLine(side: Side, { rows, step }: Pick<Tile, 'rows' | 'step'>): string {
  const addStrip = (strip: number): string => wgsl`
    let span${strip} = vec2u(planWord(start + ${LINE_SPANS + 2 * strip}u), planWord(start + ${LINE_SPANS + 2 * strip + 1}u));
    span = select(span, vec2u(min(span.x, span${strip}.x), max(span.y, span${strip}.y)), (strips.x <= ${strip}u) & (${strip}u <= strips.y));`;
  return wgsl`
    struct Line {
      task: Task,
      head: u32,
      runs: u32,
      plane: u32,
      // The streamed rows outside these are hidden from all of the workgroup's own.
      span: vec2u,
      // Visited tiles for each split.
      share: u32,
    }
    fn lineOf(task: Task, head: u32) -> Line {
      let index = sliceOf(task.batch, head) * tilesIn(params.${side}Length) + task.tile;
      let start = params.lines + index * (${LINE_HEADER}u + params.slots);
      let strips = vec2u(offsetOf(task.firstRow), offsetOf(task.firstRow + ${rows - 1}u)) / ${STRIP}u;
      var span = vec2u(0xffffffffu, 0u);
      ${unroll(STRIPS, addStrip)}
      let share = ${side === 'query' ? '(tilesIn(planWord(start)) + params.splits - 1u) / params.splits' : 'tilesIn(params.queryLength)'};
      return Line(task, head, start + ${LINE_HEADER}u, planWord(start + 1u), vec2u(span.x / ${step}u * ${step}u, span.y), share);
    }`;
}

/**
 * Declares the walk along a line, which is uniform in a workgroup: `firstStep`, then `advance` to go on by a step or
 * `seek` by a run. The splits of a queries' line take equal numbers of its visited tiles, whatever the mask. Past the line's end,
 * a cursor stays on a masked step of rows that do not exist.
 */
export function cursorDeclarations(side: Side, tile: Pick<Tile, 'rows' | 'step'>): string {
  const { step } = tile;
  const length = `params.${otherSide(side)}Length`;
  return wgsl`
    ${side === 'query' && TILE_KIND_FUNCTION}
    ${declareLine(side, tile)}
    struct Cursor {
      // The step's first streamed row, and the row at which its run ends.
      token: u32,
      end: u32,
      // Steps from this row on must be masked.
      maskedFrom: u32,
      // Where the search for the next run goes on, and the tiles that this split has yet to visit.
      tile: u32,
      slot: u32,
      left: u32,
    }
    // Moves to the first step of the next run, after leaving out \`skip\` visited tiles.
    fn seek(line: Line, cursor: ptr<function, Cursor>, skip: u32) {
      let tiles = tilesIn(${length});
      var toSkip = skip;
      var run = vec2u();
      var kind = 0u;
      while ((run.x >= run.y) & (cursor.left > 0u) & (cursor.tile * ${TILE}u < line.span.y)) {
        let tile = cursor.tile;
        let runEnd = select(tiles, min(planWord(line.runs + cursor.slot + 1u) >> 2u, tiles), cursor.slot + 1u < params.slots);
        var end = max(runEnd, tile);
        kind = planWord(line.runs + cursor.slot) & 3u;
        ${side === 'query' && CLASSIFY_MIXED}
        let visited = select(end - tile, 0u, kind == ${TILE_KINDS.skipped}u);
        let skipped = min(toSkip, visited);
        let taken = min(cursor.left, visited - skipped);
        run = vec2u(max((tile + skipped) * ${TILE}u, line.span.x), min((tile + skipped + taken) * ${TILE}u, line.span.y));
        toSkip -= skipped;
        cursor.left -= taken;
        cursor.slot += u32(end >= runEnd);
        cursor.tile = end;
      }
      let isOver = run.x >= run.y;
      cursor.token = select(run.x, tiles * ${TILE}u, isOver);
      cursor.end = select(run.y, tiles * ${TILE}u + 1u, isOver);
      // A step that passes the end is masked too.
      let whole = ${length} / ${step}u * ${step}u;
      cursor.maskedFrom = select(whole, 0u, isOver | (kind == ${TILE_KINDS.masked}u));
    }
    fn firstStep(line: Line) -> Cursor {
      var cursor = Cursor();
      cursor.left = line.share;
      seek(line, &cursor, ${side === 'query' ? 'line.task.split * line.share' : '0u'});
      return cursor;
    }
    fn advance(line: Line, cursor: ptr<function, Cursor>) {
      cursor.token += ${step}u;
      if (cursor.token >= cursor.end) { seek(line, cursor, 0u); }
    }
    fn exists(at: Cursor) -> bool {
      return at.token < ${length};
    }
    ${side === 'key' && FIND_WORK}
    // The index of an item of a step's row. Past the end the last row repeats, and is hidden.
    // All but one product and the minimum is the same in every step.
    fn streamedIndex(line: Line, token: u32, row: u32, item: u32, items: u32) -> u32 {
      let stride = params.${otherSide(side)}Heads * items;
      let first = line.task.batch * ${length} * stride + ${side === 'query' ? 'line.task.keyHead' : 'line.head'} * items + item;
      return min(token * stride + (first + row * stride), first + (${length} - 1u) * stride);
    }
    fn needsMask(at: Cursor) -> bool {
      return at.token >= at.maskedFrom;
    }`;
}
