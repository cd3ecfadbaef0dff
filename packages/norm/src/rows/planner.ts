// Turns a row program into launches: one where a row fits in registers, and else several stages.
import { defineShader, type Shader } from '@wgops/core/kernel';
import { type RowLayout, type Rows, rowCount } from './layout.js';
import { entriesOf, mapEntries, type Operand, type Reduce, type RowProgram } from './program.js';
import { type Goal, reduceShader } from './reduce-shader.js';
import { ofSummaries, sumsOf } from './reductions.js';
import type { Schedule, ScratchBindings } from './schedule.js';
import { type Plan, planRows, type Tile, WRITE_TILES } from './tiling.js';
import { type Access, bestView, isPacked, viewOf } from './view.js';
import { writeShader } from './write-shader.js';

/** The layout of `terms` values for each of `count` rows, stored term by term. */
function stacked(terms: number, count: number): RowLayout {
  return { outer: 1, length: terms, inner: count };
}

/** The program that reduces the summaries of a row's pieces to the row's results. */
function mergeProgram({ uniforms }: RowProgram, reduce: Reduce): RowProgram {
  const part: Operand = { type: reduce.by.summaryType, per: 'element' };
  return { operands: { part }, uniforms, reduce: { ...reduce, by: ofSummaries(reduce.by), term: 'part' } };
}

/** The program that writes the outputs, once the results are in memory. */
function outputProgram(program: RowProgram): RowProgram {
  const results = mapEntries(program.reduce?.results, ({ type }): Operand => ({ type, per: 'row' }));
  return { ...program, operands: { ...program.operands, ...results }, reduce: undefined };
}

/** The program that adds up the partial column sums. */
function columnSumProgram({ columnSums }: RowProgram): RowProgram {
  const partialSum: Operand = { type: 'f32', per: 'element' };
  return {
    operands: Object.fromEntries(entriesOf(columnSums).map(([name]) => [`${name}Partial`, partialSum])),
    reduce: sumsOf(mapEntries(columnSums, ({ type }, name) => ({ type, value: `${name}Partial` }))),
  };
}

/** Holds a program's shaders, and the planners of the smaller programs that its stages run. */
export class Planner {
  private readonly reduceShaders: (config: [Access, Goal, Tile]) => Shader;
  private readonly writeShaders: (config: [Access, Tile]) => Shader;
  private merger: Planner | undefined;
  private writer: Planner | undefined;
  private summer: Planner | undefined;

  constructor(
    private readonly name: string,
    private readonly program: RowProgram,
  ) {
    this.reduceShaders = defineShader(name, ([access, goal, tile]) =>
      reduceShader(viewOf(program, access), tile, goal),
    );
    this.writeShaders = defineShader(name, ([access, tile]) => writeShader(viewOf(program, access), tile));
  }

  /** Adds the program's launches to `schedule`. */
  plan(schedule: Schedule, rows: Rows): void {
    const { reduce, outputs } = this.program;
    if (!reduce) this.write(schedule, rows.layout, {});
    else if (!outputs) this.reduce(schedule, rows, {});
    else if (this.isResident(rows.layout)) this.planResident(schedule, rows.layout);
    else this.planStages(schedule, rows.layout);
  }

  /** Whether one launch can write the outputs: a row fits its threads' registers, and shares no word with another. */
  isResident(layout: RowLayout): boolean {
    const hasHalves = entriesOf(this.program.outputs).some(([, { type }]) => isPacked(type));
    const ownsWords = !hasHalves || (layout.inner === 1 && layout.length % 2 === 0);
    return ownsWords && planRows(layout, bestView(this.program, layout)).chunks === 1;
  }

  private planResident(schedule: Schedule, layout: RowLayout): void {
    const plan = planRows(layout, bestView(this.program, layout));
    const partialRows = plan.groups * plan.rowsPerGroup;
    const partialSums = Object.fromEntries(
      entriesOf(this.program.columnSums).map(([name]) => [
        `${name}Partial`,
        schedule.reserve(partialRows * layout.length, 'f32'),
      ]),
    );
    this.launch(schedule, layout, plan, 'outputs', partialSums);
    if (Object.keys(partialSums).length === 0) return;
    this.summer ??= new Planner(`${this.name} sums`, columnSumProgram(this.program));
    this.summer.reduce(schedule, { layout: stacked(partialRows, layout.length) }, partialSums);
  }

  private planStages(schedule: Schedule, layout: RowLayout): void {
    const slots = mapEntries(this.program.reduce?.results, ({ type, isInternal }) =>
      isInternal ? schedule.reserve(rowCount(layout), type) : undefined,
    );
    this.reduce(schedule, { layout }, slots);
    this.writer ??= new Planner(`${this.name} outputs`, outputProgram(this.program));
    this.writer.write(schedule, layout, slots);
  }

  /** Stores every result. Summaries of chunks and blocks are themselves rows to reduce, so a sum is a fixed tree. */
  private reduce(schedule: Schedule, { layout, blocks }: Rows, slots: ScratchBindings): void {
    const reduce = this.program.reduce as Reduce;
    const plan = planRows(layout, bestView(this.program, layout));
    const terms = plan.chunks * (blocks?.count ?? 1);
    if (terms === 1) {
      this.launch(schedule, layout, plan, 'results', slots);
      return;
    }
    const partials = schedule.reserve(plan.chunks * rowCount(layout), reduce.by.summaryType);
    this.launch(schedule, layout, plan, 'summaries', { ...slots, partials });
    this.merger ??= new Planner(`${this.name} merge`, mergeProgram(this.program, reduce));
    const merged = stacked(terms, blocks?.rows ?? rowCount(layout));
    this.merger.reduce(schedule, { layout: merged }, { ...slots, part: partials });
  }

  private launch(schedule: Schedule, layout: RowLayout, plan: Plan, goal: Goal, slots: ScratchBindings): void {
    const { tile, rowsPerGroup, threadsPerRow, rowBlocks, groups } = plan;
    const { length, inner } = layout;
    const shader = this.reduceShaders([bestView(this.program, layout).access, goal, tile]);
    schedule.add(
      shader,
      slots,
      { rows: rowCount(layout), length, inner, rowsPerGroup, threadsPerRow, rowBlocks },
      groups,
    );
  }

  private write(schedule: Schedule, layout: RowLayout, slots: ScratchBindings): void {
    const { length, inner } = layout;
    const view = bestView(this.program, layout);
    const tile = WRITE_TILES[view.access === 'wide' ? 'wide' : 'narrow'];
    const size = rowCount(layout) * length;
    const groups = Math.ceil(size / (tile.threads * tile.loads * view.run));
    schedule.add(this.writeShaders([view.access, tile]), slots, { length, inner, size }, groups);
  }
}
