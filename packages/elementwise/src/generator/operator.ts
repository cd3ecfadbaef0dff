// One operator runs every formula. Its gradient is a call of itself on the derivative, which gives every order.

import type { Tensor } from '@wgops/core';
import { kernelPair, NUMERIC_DTYPES, sameShape } from '@wgops/core/internal';
import { createMemo, type GradientCall, Operator, type TensorSpec } from '@wgops/core/kernel';
import { derive } from './derive.js';
import { inputsOf } from './expression.js';
import { runProgram } from './kernel.js';
import { inputNames, type Program, type ProgramSignature } from './program.js';

/** The gradient of a program. Its inputs are the program's, and then a cotangent for each result. */
interface Derivative {
  readonly program: Program;
  /** For each result, the name of the input whose gradient it is. An input that nothing depends on has none. */
  readonly of: readonly string[];
  /** The names of the inputs that it reads. */
  readonly reads: readonly string[];
}

const derivatives = /* @__PURE__ */ createMemo<Derivative>();

/** `seeded` says which results have a cotangent, and `wanted` which inputs are to get a gradient. */
function derivativeOf(forward: Program, seeded: readonly boolean[], wanted: readonly boolean[]): Derivative {
  const make = (): Derivative => {
    const inputs = inputNames(wanted.length + seeded.length);
    const seeds = seeded.map((isSeeded, at) => (isSeeded ? wanted.length + at : undefined));
    const gradients = derive(forward.results, seeds, wanted);
    const of = [...gradients.keys()].map((index) => inputs[index]);
    const results = [...gradients.values()];
    const program = { ...forward, inputs, outputs: of.map((name) => `d${name}`), results };
    return { program, of, reads: inputsOf(results).map((index) => inputs[index]) };
  };
  return derivatives([seeded, wanted], make, forward);
}

function saves({ program }: ProgramSignature['attributes'], differentiated: readonly string[]): readonly string[] {
  const seeded = program.outputs.map(() => true);
  const wanted = program.inputs.map((name) => differentiated.includes(name));
  return derivativeOf(program, seeded, wanted).reads;
}

function backward({
  cotangents,
  saved,
  wanted,
  attributes,
}: GradientCall<ProgramSignature>): ProgramSignature['inputs'] {
  const { program: forward, dtype, shape, numbers } = attributes;
  const seeds = forward.outputs.map((name) => cotangents[name]);
  const operands = forward.inputs.map((name) => saved[name]).concat(seeds);
  const seeded = seeds.map(Boolean);
  const pending = forward.inputs.map((name) => wanted[name] !== undefined);

  // A gradient that is one of the operands as it stands, as that of `a` in `a - b`, needs no kernel.
  const gradients: Record<string, Tensor | undefined> = {};
  const whole = derivativeOf(forward, seeded, pending);
  for (let at = 0; at < whole.of.length; at++) {
    const { term } = whole.program.results[at];
    const given = term.kind === 'input' && operands[term.index];
    const spec = wanted[whole.of[at]] as TensorSpec;
    if (!given || given.dtype !== spec.dtype || !sameShape(given.shape, shape) || !sameShape(spec.shape, shape))
      continue;
    gradients[whole.of[at]] = given;
    pending[forward.inputs.indexOf(whole.of[at])] = false;
  }

  const { program, of, reads } = derivativeOf(forward, seeded, pending);
  if (of.length === 0) return gradients;
  const inputs: Record<string, Tensor | undefined> = {};
  const outputs: Record<string, TensorSpec | undefined> = {};
  for (const name of reads) inputs[name] = operands[program.inputs.indexOf(name)];
  for (let at = 0; at < of.length; at++) outputs[program.outputs[at]] = wanted[of[at]];
  const call = { caller: forward.name, dtype, inputs, outputs, attributes: { program, dtype, shape, numbers } };
  const results = elementwiseOperator.run((seeds.find(Boolean) as Tensor).context, call);
  for (let at = 0; at < of.length; at++) gradients[of[at]] = results[program.outputs[at]];
  return gradients;
}

/** The operator behind every formula: this package's, and those that you define. */
export const elementwiseOperator: Operator<ProgramSignature> = /* @__PURE__ */ new Operator<ProgramSignature>({
  name: 'elementwise',
  kernels: /* @__PURE__ */ kernelPair(NUMERIC_DTYPES, runProgram, runProgram, { inPlace: true }),
  gradient: { uses: () => [elementwiseOperator], saves, backward },
});
