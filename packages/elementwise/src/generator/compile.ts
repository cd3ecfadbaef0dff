// From a formula to the arithmetic of one kernel, in WGSL and for the CPU.
import type { DType } from '@wgops/core';
import { scalarType } from '@wgops/core/internal';
import type { BroadcastSource } from '@wgops/core/kernel';
import { type Node, operandsOf, type Scalar, stepsOf } from './expression.js';
import type { Program } from './program.js';

/** What one kernel computes, and from what. Inputs are known by their positions in the whole formula. */
export interface Stage {
  readonly results: readonly Node[];
  readonly outputs: readonly DType[];
  readonly tensors: readonly { readonly index: number; readonly dtype: DType }[];
  readonly numbers: readonly number[];
}

/** WGSL refuses a constant that is not finite, but not the same bits at run time. */
export const FROM_BITS = `
  fn fromBits(bits: u32) -> f32 {
    return bitcast<f32>(bits);
  }`;

/** An integer 0 for each operand position. They come from a uniform, so the compiler cannot fold them. */
const ZEROS = `
  let zero0 = params.groups >> 31u;
  let zero1 = 2u * zero0;
  let zero2 = 3u * zero0;`;

/**
 * WGSL cannot forbid fast math, so a user's values go through this barrier, which hides what made them. With a zero for
 * each place, the operands of `x − x` look unrelated. As a function it would make lavapipe's compile time quadratic.
 */
function barrier(value: string, place: number): string {
  return `bitcast<f32>(bitcast<u32>(${value}) + zero${place})`;
}

/** What makes a JavaScript number a value of each type. */
const NARROW: Readonly<Record<Scalar, (value: number) => number>> = {
  f32: (value) => Math.fround(value),
  i32: (value) => value | 0,
  u32: (value) => value >>> 0,
};

function literal(scalar: Scalar, exact: number): string {
  const value = NARROW[scalar](exact);
  if (scalar !== 'f32') return `${scalar}(${value})`;
  // A compiler that could see this zero would drop the NaN from a product with it.
  if (Object.is(value, 0)) return 'fromBits(params.groups >> 31u)';
  if (Number.isFinite(value) && !Object.is(value, -0)) return `f32(${value.toExponential(8)})`;
  return `fromBits(0x${new Uint32Array(Float32Array.of(value).buffer)[0].toString(16)}u)`;
}

/** The stage as one `let` for each step, and as a list of closures over one array of values. */
export function compile(
  { name, fastMath }: Program,
  scalar: Scalar,
  { results, outputs, tensors, numbers }: Stage,
): BroadcastSource {
  const steps = stepsOf(results);
  const places = new Map(steps.map((step, at) => [step, at]));
  const placeOf = (node: Node): number => places.get(node) as number;
  const variableOf = (node: Node): string => `v${placeOf(node)}`;
  const hasBarriers = scalar === 'f32' && !fastMath;
  const operandOf = (node: Node, place = 0): string =>
    hasBarriers && node.kind === 'number' ? barrier(variableOf(node), place) : variableOf(node);
  const operandIndices = [...tensors.map(({ index }) => index), ...numbers];
  const narrow = NARROW[scalar];
  const values = new Float64Array(steps.length);

  const gpuOf = (node: Node): string => {
    const { kind, term } = node;
    if (term.kind === 'constant') return literal(scalar, term.value);
    if (term.kind === 'call') return term.primitive.wgsl?.(scalar, ...term.operands.map(operandOf)) as string;
    const at = operandIndices.indexOf(term.index);
    const operand = at < tensors.length ? `x${at}` : `n${at - tensors.length}`;
    return kind === 'bool' ? `${operand} != 0` : `${scalar}(${operand})`;
  };
  const cpuOf = (node: Node): ((operands: readonly number[]) => number) => {
    const { kind, term } = node;
    if (term.kind === 'constant') return () => term.value;
    if (term.kind === 'input') {
      const at = operandIndices.indexOf(term.index);
      return kind === 'bool' ? (operands) => Number(operands[at] !== 0) : (operands) => operands[at];
    }
    const compute = term.primitive.cpu?.(scalar) as (...operands: number[]) => number;
    const [a, b = a, c = a] = operandsOf(node).map(placeOf);
    return () => compute(values[a], values[b], values[c]);
  };

  const closures = steps.map(cpuOf);
  const resultPlaces = results.map(placeOf);
  const functions = steps.flatMap(({ term }) => (term.kind === 'call' && term.primitive.functions) || []);
  return {
    name,
    inputs: tensors.map(({ dtype }) => dtype),
    numbers: numbers.map(() => scalar),
    outputs,
    declarations: [FROM_BITS, ...new Set(functions)],
    statements: [hasBarriers && ZEROS, steps.map((step) => `let ${variableOf(step)} = ${gpuOf(step)};`)],
    results: results.map((result, at) => `${scalarType(outputs[at])}(${operandOf(result)})`),
    cpu(operands, stored): void {
      for (let at = 0; at < closures.length; at++) values[at] = narrow(closures[at](operands));
      for (let at = 0; at < resultPlaces.length; at++) stored[at] = values[resultPlaces[at]];
    },
  };
}
