// The row engine: the generator behind every norm and softmax. It plans a program's launches once for each shape.

import type { Context } from '@wgops/core';
import type { Tensors } from '@wgops/core/kernel';
import { createMemo } from '@wgops/core/kernel';
import type { Rows } from './layout.js';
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

const residency = /* @__PURE__ */ createMemo<boolean>();

export class RowKernel {
  private readonly planner: Planner;
  private readonly schedules = createMemo<Schedule>();

  constructor(name: string, program: RowProgram) {
    this.planner = new Planner(name, program);
  }

  run(context: Context, { layout, blocks, uniforms = {}, inputs, outputs }: RowCall): void {
    const schedule = this.schedules([layout, blocks, uniforms], () => {
      const planned = new Schedule(uniforms);
      this.planner.plan(planned, { layout, blocks });
      return planned;
    });
    schedule.run(context, inputs, outputs);
  }

  /** The way to run a program with column sums, which needs rows that fit one launch. Says whether they did. */
  runIfResident(context: Context, call: RowCall): boolean {
    const isResident = residency(call.layout, () => this.planner.isResident(call.layout), this);
    if (isResident) this.run(context, call);
    return isResident;
  }
}

/** A family of row programs, one for each configuration, which is the cache key and so must be plain JSON. */
export function defineRows<Config = void>(
  name: string,
  declare: (config: Config) => RowProgram,
): (config: Config) => RowKernel {
  const kernels = createMemo<RowKernel>(Number.POSITIVE_INFINITY);
  return (config) => kernels(config, () => new RowKernel(`${name} ${JSON.stringify(config) ?? ''}`, declare(config)));
}
