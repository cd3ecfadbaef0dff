// Runs row programs on WebGPU: in one launch where a row fits in registers, and else in stages.
import type { Context, Tensor } from '@wgops/core';
import { defineShader, dispatch, scratch } from '@wgops/core/kernel';
import { type Access, isPacked, runsAlongRows, type View, widthOf } from './access.js';
import { type Layout, type Rows, rowCount } from './layout.js';
import { entriesOf, mapEntries, type Operand, type RowProgram, type ValueType } from './program.js';
import { type Goal, reduceShader } from './reduce-shader.js';
import { ofSummaries, sumsOf } from './reductions.js';
import { type Plan, planRows, type Tile, WRITE_TILES, type WriteTile } from './tiling.js';
import { unitOf, writeShader } from './write-shader.js';

/** One run of a program. Only one with no outputs may have `blocks`. */
export interface RowCall extends Rows {
  /** The operands, results, outputs and column sums, by their names in the program. */
  readonly tensors: Readonly<Record<string, Tensor | undefined>>;
  readonly uniforms?: Readonly<Record<string, number>>;
}

const NARROW_WIDTH = 4;

function scratchFor(context: Context, count: number, type: ValueType): Tensor {
  return scratch(context, [count, type === 'vec4f' ? 4 : type === 'vec2f' ? 2 : 1], 'f32');
}

/** The layout of `terms` values for each of `count` rows, stored term by term. */
function stacked(terms: number, count: number): Layout {
  return { outer: 1, length: terms, inner: count };
}

/** A program with its shaders, and with the smaller programs that its stages run. */
export class RowKernel {
  /** The columns in 16 bytes of the narrowest operand, if the operands can be loaded so. */
  private readonly wideWidth: number | undefined;
  private readonly hasOutputs: boolean;
  private readonly hasPackedOutputs: boolean;
  private readonly hasColumnSums: boolean;
  private readonly pairsRows: boolean;
  private readonly reduceShaders;
  private readonly writeShaders;
  private merger: RowKernel | undefined;
  private writer: RowKernel | undefined;
  private summer: RowKernel | undefined;

  constructor(
    private readonly name: string,
    private readonly program: RowProgram,
  ) {
    const types = entriesOf(program.operands).flatMap(([, operand]) => (runsAlongRows(operand) ? [operand.type] : []));
    const outputs = entriesOf(program.outputs);
    this.wideWidth = types.every((type) => type === 'f32' || isPacked(type))
      ? Math.max(...types.map(widthOf))
      : undefined;
    this.hasOutputs = outputs.length > 0;
    this.hasPackedOutputs = outputs.some(([, { type }]) => isPacked(type));
    this.hasColumnSums = entriesOf(program.columnSums).length > 0;
    this.pairsRows = entriesOf(program.reduce?.results).some(([, { type }]) => isPacked(type));
    this.reduceShaders = defineShader(name, ([access, goal, tile]: [Access, Goal, Tile]) =>
      reduceShader(this.viewFor(access), tile, goal),
    );
    this.writeShaders = defineShader(name, ([access, tile]: [Access, WriteTile]) =>
      writeShader(this.viewFor(access), tile),
    );
  }

  /** Whether one launch does it all: a team holds a whole row, and no word of an output is shared between rows. */
  isResident(layout: Layout): boolean {
    return this.ownsWords(layout) && this.planFor(layout).chunks === 1;
  }

  run(context: Context, call: RowCall): void {
    if (!this.program.reduce) this.write(context, call);
    else if (!this.hasOutputs) this.reduce(context, call);
    else if (this.isResident(call.layout)) this.runResident(context, call);
    else this.runInStages(context, call);
  }

  private runResident(context: Context, call: RowCall): void {
    const { layout, tensors } = call;
    const plan = this.planFor(layout);
    if (!this.hasColumnSums) {
      this.launch(context, call, plan, 'outputs');
      return;
    }
    const { columnSums } = this.program;
    const teams = plan.groups * plan.teams;
    const shares = mapEntries(columnSums, () => scratchFor(context, teams * layout.length, 'f32'));
    this.launch(context, { ...call, tensors: { ...tensors, ...shares } }, plan, 'outputs');
    this.summer ??= new RowKernel(`${this.name} sums`, {
      operands: Object.fromEntries(
        entriesOf(columnSums).map(([name]) => [`${name}Share`, { type: 'f32', per: 'element' }]),
      ),
      reduce: sumsOf(mapEntries(columnSums, ({ type }, name) => ({ type, value: `${name}Share` }))),
    });
    const operands = Object.fromEntries(entriesOf(shares).map(([name, share]) => [`${name}Share`, share]));
    this.summer.run(context, { layout: stacked(teams, layout.length), tensors: { ...tensors, ...operands } });
  }

  private runInStages(context: Context, call: RowCall): void {
    const { operands, reduce } = this.program;
    const rows = rowCount(call.layout);
    const results = mapEntries(reduce?.results, ({ type, isInternal }, name) =>
      isInternal ? scratchFor(context, rows, type) : call.tensors[name],
    );
    const staged = { ...call, tensors: { ...call.tensors, ...results } };
    this.reduce(context, staged);
    this.writer ??= new RowKernel(`${this.name} outputs`, {
      ...this.program,
      operands: { ...operands, ...mapEntries(reduce?.results, ({ type }): Operand => ({ type, per: 'row' })) },
      reduce: undefined,
    });
    this.writer.run(context, staged);
  }

  /** Stores every result. Summaries of chunks and blocks are themselves rows to reduce, so the sum is a fixed tree. */
  private reduce(context: Context, call: RowCall): void {
    const { layout, blocks, tensors, uniforms } = call;
    const { by, results } = this.program.reduce as NonNullable<RowProgram['reduce']>;
    const plan = this.planFor(layout);
    const terms = plan.chunks * (blocks?.count ?? 1);
    if (terms === 1) {
      this.launch(context, call, plan, 'results');
      return;
    }
    const partials = scratchFor(context, plan.chunks * rowCount(layout), by.summaryType);
    this.launch(context, { ...call, tensors: { ...tensors, partials } }, plan, 'summaries');
    this.merger ??= new RowKernel(`${this.name} merge`, {
      operands: { part: { type: by.summaryType, per: 'element' } },
      uniforms: this.program.uniforms,
      reduce: { by: ofSummaries(by), term: 'part', results },
    });
    const count = blocks?.rows ?? rowCount(layout);
    this.merger.run(context, { layout: stacked(terms, count), tensors: { ...tensors, part: partials }, uniforms });
  }

  private launch(context: Context, { layout, tensors, uniforms }: RowCall, plan: Plan, goal: Goal): void {
    const { tile, teams, lanes, batches, chunks } = plan;
    const { length, inner } = layout;
    dispatch(context, this.reduceShaders([this.accessFor(layout), goal, tile]), {
      bindings: tensors,
      uniforms: { ...uniforms, rows: rowCount(layout), length, inner, teams, lanes, batches },
      groups: goal === 'outputs' ? plan.groups : batches * chunks,
    });
  }

  private write(context: Context, { layout, tensors, uniforms }: RowCall): void {
    const { length, inner } = layout;
    const access = this.accessFor(layout);
    const tile = WRITE_TILES[access === 'wide' ? 'wide' : 'narrow'];
    const size = rowCount(layout) * length;
    dispatch(context, this.writeShaders([access, tile]), {
      bindings: tensors,
      uniforms: { ...uniforms, length, inner, size },
      groups: Math.ceil(size / (tile.threads * tile.loads * unitOf(this.viewFor(access)))),
    });
  }

  private ownsWords({ length, inner }: Layout): boolean {
    return !this.hasPackedOutputs || (inner === 1 && length % 2 === 0);
  }

  private accessFor({ length, inner }: Layout): Access {
    if (inner !== 1) return 'strided';
    return this.wideWidth && length % this.wideWidth === 0 ? 'wide' : 'narrow';
  }

  private viewFor(access: Access): View {
    return { program: this.program, access, width: (access === 'wide' && this.wideWidth) || NARROW_WIDTH };
  }

  private planFor(layout: Layout): Plan {
    const { access, width } = this.viewFor(this.accessFor(layout));
    return planRows(layout, { access, width, hasColumnSums: this.hasColumnSums, pairsRows: this.pairsRows });
  }
}

/** A family of row programs, one for each configuration, which is the cache key and so must be plain JSON. */
export function defineRows<Config>(
  name: string,
  declare: (config: Config) => RowProgram,
): (config: Config) => RowKernel {
  const kernels = new Map<string, RowKernel>();
  return (config) => {
    const key = JSON.stringify(config);
    const kernel = kernels.get(key) ?? new RowKernel(`${name} ${key}`, declare(config));
    kernels.set(key, kernel);
    return kernel;
  };
}
