import { type DType, type FloatDType, Tensor } from '@wgops/core';
import { argumentError, checkOptions } from '@wgops/core/internal';
import type { TensorSpec } from '@wgops/core/kernel';
import { checkDefinition } from './check-definition.js';
import { roundComparand } from './comparands.js';
import { Definition, type Given } from './definition.js';
import { call, Expression, type Kind, type Node, type Primitive } from './expression.js';
import { checkOperands } from './operands.js';
import { elementwiseOperator } from './operator.js';
import type { Program, ProgramSignature } from './program.js';
import type { ElementwiseDefinition, ElementwiseFunction, Formula, Input, NumericDType } from './types.js';

/** The caller's tensors for a program's results, by name. */
function destinationsOf({ name, outputs }: Program, options: unknown): ProgramSignature['outputs'] | undefined {
  if (options === undefined) return undefined;
  if (options instanceof Tensor)
    throw argumentError('INVALID_ARGUMENT', name, 'options', 'an object such as { out }', options);
  checkOptions(name, options, ['out']);
  const { out } = options as { out?: unknown };
  if (out === undefined) return undefined;
  if (outputs[0] === 'out') return { out: out as Tensor };
  if (!Array.isArray(out) || out.length !== outputs.length) {
    throw argumentError('INVALID_ARGUMENT', name, 'out', `an array of ${outputs.length} tensors`, out);
  }
  return Object.fromEntries(outputs.map((output, at) => [output, out[at]]));
}

/** Changes a number that is given as an operand. */
type Rounding = (value: number, dtype: DType, program: Program) => number;

function run(definition: Definition, operands: readonly unknown[], round?: Rounding): unknown {
  const { first, dtype, shape } = checkOperands(definition, operands);
  const { program } = definition;
  const outputs: Record<string, TensorSpec> = {};
  for (let at = 0; at < program.outputs.length; at++) {
    outputs[program.outputs[at]] = { shape, dtype: program.results[at].kind === 'bool' ? 'bool' : dtype };
  }
  const inputs: Record<string, Tensor> = {};
  const numbers: number[] = [];
  for (let at = 0; at < program.inputs.length; at++) {
    const operand = operands[at];
    if (operand instanceof Tensor) inputs[program.inputs[at]] = operand;
    else numbers[at] = round?.(operand as number, dtype, program) ?? (operand as number);
  }
  const into = destinationsOf(program, operands[program.inputs.length]);
  const attributes = { program, dtype, shape, numbers };
  const results = elementwiseOperator.run(first.context, {
    caller: program.name,
    dtype,
    inputs,
    outputs,
    into,
    attributes,
  });
  return results.out ?? program.outputs.map((name) => results[name]);
}

/**
 * An operator from the formula for one element. It gets broadcasting, the dtypes, numbers as operands, `out` and
 * gradients of every order, and it runs as one kernel, with each step rounded as it is written.
 *
 * ```ts
 * const mish = defineElementwise({ name: 'mish', inputs: ['x'], formula: (x) => mul(x, tanh(softplus(x))) });
 * ```
 */
export function defineElementwise<
  const I extends readonly Input[],
  const F extends Formula,
  A extends NumericDType = FloatDType,
>(definition: ElementwiseDefinition<I, F, A>): ElementwiseFunction<I, F, NoInfer<A>> {
  return functionOf(new Definition(checkDefinition(definition as Given), false), roundComparand) as ElementwiseFunction<
    I,
    F,
    A
  >;
}

/** An operator of this package. Its formula is written to survive fast math, so it runs without barriers. */
export const defineBuiltin = ((definition: Given): unknown =>
  functionOf(new Definition(definition, true))) as typeof defineElementwise;

function functionOf(definition: Definition, round?: Rounding): unknown {
  const operator = (...operands: unknown[]): unknown =>
    operands.some(isExpression) ? definition.inline(operands) : run(definition, operands, round);
  return Object.defineProperty(operator, 'name', { value: definition.name });
}

function isExpression(value: unknown): boolean {
  return value instanceof Expression;
}

/** The operator that is one primitive. It gives a number, unless `kind` says otherwise. */
export function definePrimitive<I extends readonly Input[], K extends Kind, A extends NumericDType>(
  inputs: NoInfer<I>,
  primitive: Primitive,
  kind: K = 'number' as K,
  round?: Rounding,
): ElementwiseFunction<I, Expression<K>, A> {
  const formula = (...operands: unknown[]): Expression<K> => call(kind, primitive, operands as Node[]);
  const given = { name: primitive.name, inputs, dtypes: primitive.dtypes as readonly A[], formula };
  return functionOf(new Definition(given, true), round) as ElementwiseFunction<I, Expression<K>, A>;
}
