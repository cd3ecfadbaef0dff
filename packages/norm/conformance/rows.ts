// How a case of an operator on rows is run and judged.

import { type FloatDType, type Shape, type Tensor, vjp } from '@wgops/core';
import type { AnyOperator } from '@wgops/core/kernel';
import { type Case, type Expected, normals, roundTo, type Suite, sizeOf, type Trial } from '@wgops/testing';
import { groupNorm, l2Normalize, layerNorm, logSoftmax, rmsNorm, softmax } from '../src/index.js';
import {
  ARITHMETIC,
  type Geometry,
  parameterAxes,
  ROUNDING,
  type RowAnswers,
  type RowInputs,
  type RowOperator,
  rowAnswers,
  type Values,
} from './reference.js';

type Floats = Tensor<FloatDType>;

export interface RowCase extends Case, Geometry {
  readonly dtype: FloatDType;
  /** The dtypes of the parameters that the call has. */
  readonly weight?: FloatDType;
  readonly bias?: FloatDType;
  readonly residual?: boolean;
  /** Whether to take only the parameters' gradients. */
  readonly isConstant?: boolean;
  /** Added to the unit normal `x`. The mean is held in f32, which costs this many of its roundings. */
  readonly offset?: number;
  /** Powers of two that multiply the random `x`, and the random `dOut`. */
  readonly scale?: number;
  readonly dOutScale?: number;
  /** In place of random values, and of the reference's answers. */
  readonly inputs?: Partial<RowInputs>;
  readonly answers?: Partial<Record<keyof RowAnswers, Values>>;
}

/** The tensors of one call. */
export type RowTensors = { readonly x: Floats } & { readonly [Name in 'weight' | 'bias' | 'residual']?: Floats };

const FUNCTIONS = { layerNorm, rmsNorm, l2Normalize, softmax, logSoftmax };

/** Calls an operator's public function. */
export function callRows(
  operator: RowOperator,
  { axis, groups, eps }: Omit<Geometry, 'shape'>,
  { x, ...tensors }: RowTensors,
): { readonly out: Floats; readonly sum?: Floats } {
  const options = Object.fromEntries(
    Object.entries({ ...tensors, axis, eps }).filter(([, value]) => value !== undefined),
  );
  if (operator === 'groupNorm') return { out: groupNorm(x, groups as number, options) };
  const result = (FUNCTIONS[operator] as (x: Floats, options: object) => Floats | { out: Floats })(x, options);
  return 'out' in result ? result : { out: result };
}

function drawInputs(testCase: RowCase, parameterShape: Shape): RowInputs {
  const { shape, dtype, weight, bias, residual, offset = 0, scale = 1, dOutScale = 1 } = testCase;
  const elements = (seed: number, times = 1): Float32Array =>
    normals(sizeOf(shape), seed, { dtype }).map((value) => value * times);
  return {
    x: elements(0).map((value) => roundTo(dtype, value + offset) * scale),
    dOut: elements(1, dOutScale),
    ...(residual && { residual: elements(2, scale), dSum: elements(3, dOutScale / scale) }),
    weight: weight && normals(sizeOf(parameterShape), 4, { dtype: weight }),
    bias: bias && normals(sizeOf(parameterShape), 5, { dtype: bias }),
    ...testCase.inputs,
  };
}

function prepareRows(operator: RowOperator, testCase: RowCase): Trial {
  const { shape, dtype, weight, bias, residual, isConstant, offset = 0, dOutScale = 1 } = testCase;
  const axes = parameterAxes(testCase);
  const parameterShape = shape.filter((_, axis) => axes.includes(axis));
  const inputs = drawInputs(testCase, parameterShape);
  const { dxScale, ...computed } = rowAnswers(operator, testCase, dtype, inputs);
  const answers = { ...computed, ...testCase.answers };
  const answer = (values: Values, shape: Shape, dtype: FloatDType, roundings = 1): Expected => {
    return { values, shape, dtype, tolerance: roundings * ROUNDING[dtype] + ARITHMETIC + 2 * offset * ROUNDING.f32 };
  };
  // Softmax's gradient is made from its rounded result, which enters both terms.
  const dx = { ...answer(answers.dx, shape, dtype, operator === 'softmax' ? 3 : 1), floor: dxScale };
  // Terms of the cotangent's size may cancel.
  const floor = Math.sqrt(sizeOf(shape)) * dOutScale;
  return {
    expected: {
      out: answer(answers.out, shape, dtype),
      ...(!isConstant && { dx }),
      ...(residual && { sum: { values: answers.sum, shape, dtype }, dResidual: dx }),
      ...(weight && { dWeight: { ...answer(answers.dWeight, parameterShape, weight), floor } }),
      ...(bias && { dBias: { ...answer(answers.dBias, parameterShape, bias), floor } }),
    },
    run: (context) => {
      const upload = (values: Values | undefined, own: Shape, type = dtype): Floats | undefined =>
        values && context.tensor(new Float32Array(values), own, type);
      const x = upload(inputs.x, shape) as Floats;
      const variables = {
        ...(!isConstant && { x }),
        residual: upload(inputs.residual, shape),
        weight: upload(inputs.weight, parameterShape, weight),
        bias: upload(inputs.bias, parameterShape, bias),
      };
      const { output, pullback } = vjp((given) => callRows(operator, testCase, { x, ...given }), [variables]);
      const dSum = upload(inputs.dSum, shape);
      const [gradients] = pullback({ out: upload(inputs.dOut, shape), ...(dSum && { sum: dSum }) });
      return {
        ...output,
        dx: gradients.x,
        dResidual: gradients.residual,
        dWeight: gradients.weight,
        dBias: gradients.bias,
      };
    },
  };
}

export function rowSuite(name: RowOperator, operator: AnyOperator, cases: readonly RowCase[]): Suite<RowCase> {
  return { name, operator, cases, prepare: (testCase) => prepareRows(name, testCase) };
}
