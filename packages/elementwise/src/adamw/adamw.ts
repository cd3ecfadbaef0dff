import { type DType, type FloatDType, Tensor } from '@wgops/core';
import { argumentError, checkInteger, checkOptions } from '@wgops/core/internal';
import { checkTensor, FLOAT_DTYPES } from '@wgops/core/kernel';
import { elementwiseOperator } from '../generator/operator.js';
import type { Program } from '../generator/program.js';
import { adamWProgram, OPERANDS, type OperandName } from './formula.js';

/** What AdamW remembers of one weight. Both have its shape, and start as zeros. */
export interface AdamWMoments {
  /** The running mean of the gradient. */
  readonly m: Tensor<'f32'>;
  /** The running mean of its square. */
  readonly v: Tensor<'f32'>;
}

/** Options of `adamW`. Those that may be tensors have one element, and let a loop run without waiting for the device. */
export interface AdamWOptions {
  /** The number of this step, from 1. A tensor is not checked, and one that holds 0 makes the weight NaN. */
  readonly step: number | Tensor<'f32' | 'i32' | 'u32'>;
  /** 0.001 by default. */
  readonly learningRate?: number;
  /** The decay of `m` and of `v`; `[0.9, 0.999]` by default. */
  readonly betas?: readonly [number, number];
  /** Added to the root of `v`; 1e-8 by default. */
  readonly eps?: number;
  /** 0.01 by default. */
  readonly weightDecay?: number;
  /** What the loss was multiplied by, and so the gradient is divided by; 1 by default. */
  readonly lossScale?: number | Tensor<'f32'>;
  /** If this is false, the weight and its moments stay as they are. It is meant for the result of `allFinite`. */
  readonly onlyIf?: Tensor<'bool'>;
  /** A tensor of the weight's shape that also gets the weight, rounded, for the next forward pass. */
  readonly copyTo?: Tensor<FloatDType>;
}

const OPTIONS = ['step', 'learningRate', 'betas', 'eps', 'weightDecay', 'lossScale', 'onlyIf', 'copyTo'];
const programs: Program[] = [];

function checkBelow(argument: string, value: number, limit: number = Number.POSITIVE_INFINITY): void {
  if (typeof value === 'number' && value >= 0 && value < limit) return;
  const expected = limit === 1 ? 'at least 0 and below 1' : 'a finite number of at least 0';
  throw argumentError('INVALID_ARGUMENT', 'adamW', argument, expected, value);
}

function checkScalar(argument: string, value: unknown, dtypes: readonly DType[], { context }: Tensor): void {
  checkTensor('adamW', argument, value, { dtypes, context });
  if (value.size !== 1) throw argumentError('INVALID_SHAPE', 'adamW', argument, 'a tensor of one element', value);
}

function operandsOf(
  weight: Tensor,
  gradient: Tensor,
  moments: AdamWMoments,
  options: AdamWOptions,
): Record<OperandName, Tensor | number> {
  checkTensor('adamW', 'weight', weight, { dtypes: ['f32'] });
  const { context, shape } = weight;
  checkTensor('adamW', 'gradient', gradient, { dtypes: FLOAT_DTYPES, shape, context });
  const { m, v } = moments ?? {};
  checkTensor('adamW', 'm', m, { dtypes: ['f32'], shape, context });
  checkTensor('adamW', 'v', v, { dtypes: ['f32'], shape, context });
  checkOptions('adamW', options, OPTIONS);
  const { step, learningRate = 1e-3, betas = [0.9, 0.999], eps = 1e-8, weightDecay = 0.01 } = options;
  const { lossScale = 1, onlyIf, copyTo } = options;

  if (step instanceof Tensor) checkScalar('step', step, ['f32', 'i32', 'u32'], weight);
  else checkInteger('adamW', 'step', step, 1);
  if (lossScale instanceof Tensor) checkScalar('lossScale', lossScale, ['f32'], weight);
  else if (!(Number.isFinite(lossScale) && lossScale > 0)) {
    throw argumentError('INVALID_ARGUMENT', 'adamW', 'lossScale', 'a tensor or a finite number above 0', lossScale);
  }
  if (onlyIf !== undefined) checkScalar('onlyIf', onlyIf, ['bool'], weight);
  if (copyTo !== undefined) checkTensor('adamW', 'copyTo', copyTo, { dtypes: FLOAT_DTYPES, shape, context });
  if (!Array.isArray(betas) || betas.length !== 2) {
    throw argumentError('INVALID_ARGUMENT', 'adamW', 'betas', 'two numbers', betas);
  }
  checkBelow('betas[0]', betas[0], 1);
  checkBelow('betas[1]', betas[1], 1);
  checkBelow('learningRate', learningRate);
  checkBelow('eps', eps);
  checkBelow('weightDecay', weightDecay);

  return {
    weight,
    gradient,
    m,
    v,
    step,
    lossScale,
    onlyIf: onlyIf ?? 1,
    learningRate,
    eps,
    decayFactor: 1 - learningRate * weightDecay,
    oneMinusBeta1: 1 - betas[0],
    oneMinusBeta2: 1 - betas[1],
    rate1: -Math.log(betas[0]) / 2,
    rate2: -Math.log(betas[1]) / 2,
  };
}

/** One step of `torch.optim.AdamW`, in one kernel. It overwrites `weight` and its moments. */
export function adamW(
  weight: Tensor<'f32'>,
  gradient: Tensor<FloatDType>,
  moments: AdamWMoments,
  options: AdamWOptions,
): void {
  const operands = operandsOf(weight, gradient, moments, options);
  const { copyTo } = options;
  const copies = copyTo !== undefined;
  programs[Number(copies)] ??= adamWProgram(copies);
  const program = programs[Number(copies)];
  const inputs: Record<string, Tensor> = {};
  const numbers: number[] = [];
  for (let at = 0; at < OPERANDS.length; at++) {
    const operand = operands[OPERANDS[at]];
    if (typeof operand === 'number') numbers[at] = operand;
    else inputs[program.inputs[at]] = operand;
  }
  const outputs = { weight, m: moments.m, v: moments.v, copyTo };
  const attributes = { program, dtype: weight.dtype, shape: weight.shape, numbers };
  elementwiseOperator.run(weight.context, {
    caller: 'adamW',
    dtype: 'f32',
    inputs,
    outputs,
    into: outputs,
    attributes,
  });
}
