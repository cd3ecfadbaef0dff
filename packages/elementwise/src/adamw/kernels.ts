import type { Tensor } from '@wgops/core';
import { defineMultiTensor, elementFunction, type MultiTensor, scalarType, unroll } from '@wgops/core/internal';
import { createMemo, type KernelCall, reads, wgsl } from '@wgops/core/kernel';
import { compile } from '../generator/compile.js';
import { elementwiseOperator } from '../generator/operator.js';
import { adamWProgram, OPERANDS, type OperandName } from './formula.js';
import { type AdamWSignature, leafAt } from './signature.js';

type Call = KernelCall<AdamWSignature>;

/** The operands that every weight shares. What can be is worked out here, in float64. */
function sharedOperands({ inputs, attributes }: Call): Partial<Record<OperandName, Tensor | number>> {
  const { step, lossScale, learningRate, eps, betas } = attributes;
  return {
    step: inputs.step ?? step,
    lossScale: inputs.lossScale ?? lossScale,
    onlyIf: inputs.onlyIf ?? 1,
    learningRate,
    eps,
    oneMinusBeta1: 1 - betas[0],
    oneMinusBeta2: 1 - betas[1],
    rate1: -Math.log(betas[0]) / 2,
    rate2: -Math.log(betas[1]) / 2,
  };
}

function decayFactorsOf({ attributes: { learningRate, weightDecays } }: Call): number[] {
  return weightDecays.map((weightDecay) => 1 - learningRate * weightDecay);
}

/** Runs the formula on one weight after another. It needs only a kernel of `elementwiseOperator`. */
export function stepEach(call: Call): void {
  const shared = sharedOperands(call);
  for (const [leaf, decayFactor] of decayFactorsOf(call).entries()) {
    const { weight, gradient, m, v, copyTo } = leafAt(call, leaf);
    const program = adamWProgram(copyTo !== undefined);
    const operands = { ...shared, weight, gradient, m, v, decayFactor };
    const inputs: Record<string, Tensor> = {};
    const numbers: number[] = [];
    for (const [at, name] of OPERANDS.entries()) {
      const operand = operands[name] as Tensor | number;
      if (typeof operand === 'number') numbers[at] = operand;
      else inputs[program.inputs[at]] = operand;
    }
    const outputs = { weight, m, v, copyTo };
    const attributes = { program, dtype: weight.dtype, shape: weight.shape, numbers };
    elementwiseOperator.run(call.context, {
      caller: 'adamW',
      dtype: 'f32',
      inputs,
      outputs,
      into: outputs,
      attributes,
    });
  }
}

const PER_ELEMENT = ['weight', 'gradient', 'm', 'v'] as const;

/** The formula over many weights. `scalars` are the shared operands that are tensors, and `numbers` the rest. */
function defineStep(copies: boolean, scalars: Record<string, Tensor>, numbers: readonly OperandName[]): MultiTensor {
  const program = adamWProgram(copies);
  const indexOf = (name: string): number => OPERANDS.indexOf(name as OperandName);
  const dtypes = Object.entries(scalars).map(([name, { dtype }]) => ({ name, dtype }));
  const floats = [...PER_ELEMENT, 'decayFactor'].map((name) => ({ name, dtype: 'f32' as const }));
  const element = compile(program, 'f32', {
    results: program.results,
    outputs: program.outputs.map(() => 'f32'),
    tensors: [...floats, ...dtypes].map(({ name, dtype }) => ({ index: indexOf(name), dtype })),
    numbers: numbers.map(indexOf),
  });
  const argumentsAt = (at: number): string[] => [
    ...PER_ELEMENT.map((name) => `${name}[${at}]`),
    'decayFactor',
    ...dtypes.map(({ name }) => `${name}Tensor[0]`),
  ];
  return defineMultiTensor({
    name: 'adamW',
    operands: { weight: 'update', gradient: 'read', m: 'update', v: 'update', ...(copies && { copyTo: 'write' }) },
    numbers: ['decayFactor'],
    bindings: Object.fromEntries(dtypes.map(({ name, dtype }) => [`${name}Tensor`, reads(scalarType(dtype))])),
    uniforms: Object.fromEntries(numbers.map((_, at) => [`n${at}`, 'f32'])),
    threads: 128,
    vectors: 2,
    declarations: elementFunction(element),
    main: (count) =>
      unroll(
        count,
        (at) => wgsl`
          let next${at} = element(${argumentsAt(at).join(', ')});
          ${program.outputs.map((name, result) => `${name}[${at}] = next${at}.y${result};`)}`,
      ),
  });
}

const steps = /* @__PURE__ */ createMemo<MultiTensor>();

/** Runs the formula on as many weights in a launch as the device can bind. */
export function stepTogether(call: Call): void {
  const scalars: Record<string, Tensor> = {};
  const bindings: Record<string, Tensor> = {};
  const numbers: OperandName[] = [];
  const uniforms: Record<string, number> = {};
  for (const [name, operand] of Object.entries(sharedOperands(call))) {
    if (typeof operand === 'number') uniforms[`n${numbers.push(name as OperandName) - 1}`] = operand;
    else bindings[`${name}Tensor`] = scalars[name] = operand;
  }
  const copies = leafAt(call, 0).copyTo !== undefined;
  const key = [copies, numbers, scalars.step?.dtype];
  const items = decayFactorsOf(call).map((decayFactor, at) => {
    const { weight, gradient, m, v, copyTo } = leafAt(call, at);
    return { tensors: copyTo ? [weight, gradient, m, v, copyTo] : [weight, gradient, m, v], numbers: [decayFactor] };
  });
  steps(key, () => defineStep(copies, scalars, numbers))(call.context, items).launch(bindings, uniforms);
}
