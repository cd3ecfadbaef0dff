import type { Tensor } from '@wgops/core';
import { copyOf, scalarType, sizeOf } from '@wgops/core/internal';
import { type Broadcast, createMemo, defineBroadcast, type KernelCall, memoryOf, scratch } from '@wgops/core/kernel';
import { compile } from './compile.js';
import type { ProgramSignature } from './program.js';
import { type ScheduledStage, schedule } from './schedule.js';

interface CompiledStage extends ScheduledStage {
  readonly run: Broadcast;
}

type Operands = (Tensor | undefined)[];

const compiled = /* @__PURE__ */ createMemo<readonly CompiledStage[]>();

function overwrittenBy(out: Tensor, inputs: Operands): number {
  const memory = memoryOf(out);
  return inputs.findIndex((input) => input && memoryOf(input) === memory);
}

function stagesFor(
  { program, dtype, shape }: ProgramSignature['attributes'],
  inputs: Operands,
  outputs: readonly Tensor[],
): readonly CompiledStage[] {
  const size = sizeOf(shape);
  const key: unknown[] = [dtype];
  for (const input of inputs) key.push(input?.dtype);
  for (const out of outputs) key.push(out.dtype, out.size === size && overwrittenBy(out, inputs));
  const make = (): CompiledStage[] => {
    const dtypes = inputs.map((input) => input?.dtype);
    const wanted = outputs.map((out, at) => ({
      result: program.results[at],
      dtype: out.dtype,
      isSummed: out.size !== size,
      overwrites: overwrittenBy(out, inputs),
    }));
    return schedule(dtype, dtypes, wanted).map((stage) => ({
      ...stage,
      run: defineBroadcast(compile(program, scalarType(dtype), stage)),
    }));
  };
  return compiled(key, make, program);
}

/** One stage may read what it overwrites, but a later one would find the new values, and so is given a copy. */
function protect(input: Tensor | undefined, outputs: readonly Tensor[]): Tensor | undefined {
  if (!input || !outputs.some((out) => memoryOf(out) === memoryOf(input))) return input;
  const { context, shape, dtype } = input;
  const copy = scratch(context, shape, dtype);
  copyOf(dtype, dtype)(context, { shape, inputs: [input], outputs: [copy] });
  return copy;
}

/** The kernel of every program, on both back ends. */
export function runProgram({
  context,
  inputs: named,
  outputs: results,
  attributes,
}: KernelCall<ProgramSignature>): void {
  const { program, shape, numbers } = attributes;
  const outputs = program.outputs.map((name) => results[name] as Tensor);
  let inputs: Operands = program.inputs.map((name) => named[name]);
  let stages = stagesFor(attributes, inputs, outputs);
  if (stages.length > 1 && outputs.length > 1 && outputs.some((out) => overwrittenBy(out, inputs) >= 0)) {
    inputs = inputs.map((input) => protect(input, outputs));
    stages = stagesFor(attributes, inputs, outputs);
  }
  for (const stage of stages) {
    const { targets } = stage;
    if ('temporary' in targets) inputs[targets.temporary] = scratch(context, shape, stage.outputs[0]);
    stage.run(context, {
      shape,
      inputs: stage.tensors.map(({ index }) => inputs[index] as Tensor),
      numbers: stage.numbers.map((index) => numbers[index]),
      outputs: 'temporary' in targets ? [inputs[targets.temporary] as Tensor] : targets.map((at) => outputs[at]),
    });
  }
}
