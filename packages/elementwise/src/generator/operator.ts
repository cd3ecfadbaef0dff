// One operator runs every formula. Its gradient is a call of itself on the derivative, which gives every order.
import type { Tensor } from '@wgops/core';
import {
  broadcastKernels,
  type GradientCall,
  NUMERIC_DTYPES,
  Operator,
  sameShape,
  type TensorSpec,
} from '@wgops/core/kernel';
import { derive } from './derive.js';
import { inputsOf } from './expression.js';
import { runProgram } from './kernel.js';
import { inputNames, type Program, ProgramCache, type ProgramCall } from './program.js';

/** The gradient of a program. Its inputs are the program's, and then a cotangent for each result. */
interface Derivative {
  /** Its result `dx0` is the gradient of input `x0`. An input that the formula is constant in has none. */
  readonly program: Program;
  /** The names of the inputs that it reads. */
  readonly reads: readonly string[];
}

const derivatives = /* @__PURE__ */ new ProgramCache<Derivative>();

function derivativeOf(of: Program, seeded: readonly string[], wanted: readonly string[]): Derivative {
  const key = `${seeded} ${wanted}`;
  const known = derivatives.get(of, key);
  if (known) return known;
  const inputs = inputNames(of.inputs.length + of.outputs.length);
  const seeds = of.outputs.map((name, at) => (seeded.includes(name) ? of.inputs.length + at : undefined));
  const indices = wanted.map((name) => of.inputs.indexOf(name));
  const gradients = derive(of.results, seeds, indices);
  const results = [...gradients.values()];
  const outputs = [...gradients.keys()].map((index) => `d${inputs[index]}`);
  const reads = inputsOf(results).map((index) => inputs[index]);
  return derivatives.set(of, key, { program: { name: of.name, inputs, outputs, results }, reads });
}

function namesIn(record: Readonly<Record<string, unknown>>): string[] {
  return Object.keys(record).filter((name) => record[name]);
}

function backward({ cotangents, saved, wanted, attributes }: GradientCall<ProgramCall>): ProgramCall['inputs'] {
  const { program: forward, dtype, shape } = attributes;
  const seeded = namesIn(cotangents);
  const { context } = cotangents[seeded[0]] as Tensor;
  const whole = derivativeOf(forward, seeded, namesIn(wanted)).program;
  const available = { ...saved };
  for (const [at, name] of forward.outputs.entries())
    available[whole.inputs[forward.inputs.length + at]] = cotangents[name];

  // A gradient that is a cotangent as it stands, as that of `a` in `a - b`, needs no kernel.
  const gradients: Record<string, Tensor> = {};
  const outputs: Record<string, TensorSpec> = {};
  for (const [at, { term }] of whole.results.entries()) {
    const name = whole.outputs[at].slice(1);
    const spec = wanted[name] as TensorSpec;
    const given = term.kind === 'input' && available[whole.inputs[term.index]];
    const fits = given && given.dtype === spec.dtype && sameShape(given.shape, shape) && sameShape(spec.shape, shape);
    if (fits) gradients[name] = given;
    else outputs[`d${name}`] = spec;
  }
  const computed = Object.keys(outputs).map((name) => name.slice(1));
  if (computed.length === 0) return gradients;

  const { program, reads } = derivativeOf(forward, seeded, computed);
  const inputs = Object.fromEntries(reads.map((name) => [name, available[name]]));
  const call = { caller: forward.name, dtype, inputs, outputs, attributes: { ...attributes, program } };
  const results = elementwiseOperator.run(context, call);
  for (const name of computed) gradients[name] = results[`d${name}`] as Tensor;
  return gradients;
}

/** The operator behind every function of this package but `add` and `cast`, and behind those that you define. */
export const elementwiseOperator: Operator<ProgramCall> = /* @__PURE__ */ new Operator<ProgramCall>({
  name: 'elementwise',
  kernels: /* @__PURE__ */ broadcastKernels(NUMERIC_DTYPES, runProgram),
  gradient: {
    uses: () => [elementwiseOperator],
    saves: ({ program }, wanted) => derivativeOf(program, program.outputs, wanted).reads,
    backward,
  },
});
