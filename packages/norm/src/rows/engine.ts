// The row engine, as kernels use it. A program is planned once for each geometry, and its schedule run at each call.
import type { Context } from '@wgops/core';
import type { Tensors } from '@wgops/core/kernel';
import { type Rows, sameRows } from './layout.js';
import { Planner } from './planner.js';
import type { RowProgram } from './program.js';
import { Schedule, type Uniforms } from './schedule.js';

/** One run of a program. Tensors go by their names in it. Only a program with no outputs may have `blocks`. */
export interface RowCall extends Rows {
  /** The operands. */
  readonly inputs: Tensors;
  /** The results that are not internal, the outputs and the column sums. */
  readonly outputs: Tensors;
  readonly uniforms?: Uniforms;
}

/** The geometries that a program remembers. A model repeats a few. */
const MAX_SCHEDULES = 32;

export class RowKernel {
  private readonly planner: Planner;
  private readonly uniformNames: readonly string[];
  private readonly known: { readonly rows: Rows; readonly schedule: Schedule }[] = [];

  constructor(name: string, program: RowProgram) {
    this.planner = new Planner(name, program);
    this.uniformNames = Object.keys(program.uniforms ?? {});
  }

  run(context: Context, call: RowCall): void {
    (this.recall(call) ?? this.plan(call)).run(context, call.inputs, call.outputs);
  }

  /** The way to run a program with column sums, which needs rows that fit one launch. Says whether they did. */
  runIfResident(context: Context, call: RowCall): boolean {
    const schedule = this.recall(call) ?? (this.planner.isResident(call.layout) ? this.plan(call) : undefined);
    schedule?.run(context, call.inputs, call.outputs);
    return schedule !== undefined;
  }

  private recall(call: RowCall): Schedule | undefined {
    const fits = ({ uniforms }: Schedule): boolean =>
      this.uniformNames.every((name) => uniforms[name] === call.uniforms?.[name]);
    return this.known.find(({ rows, schedule }) => sameRows(rows, call) && fits(schedule))?.schedule;
  }

  private plan({ layout, blocks, uniforms = {} }: RowCall): Schedule {
    const rows = { layout, blocks };
    const schedule = new Schedule(uniforms);
    this.planner.plan(schedule, rows);
    if (this.known.unshift({ rows, schedule }) > MAX_SCHEDULES) this.known.pop();
    return schedule;
  }
}

/** A family of row programs, one for each configuration, which is the cache key and so must be plain JSON. */
export function defineRows<Config = void>(
  name: string,
  declare: (config: Config) => RowProgram,
): (config: Config) => RowKernel {
  const kernels = new Map<string, RowKernel>();
  return (config) => {
    const key = typeof config === 'object' ? JSON.stringify(config) : String(config ?? '');
    const known = kernels.get(key);
    if (known) return known;
    const kernel = new RowKernel(`${name} ${key}`, declare(config));
    kernels.set(key, kernel);
    return kernel;
  };
}
