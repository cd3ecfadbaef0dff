// What layer, RMS and group norm share above their kernels: the checks, the call and the gradient.

import type { FloatDType, OutOptions, Shape, Tensor } from '@wgops/core';
import { kernelPair } from '@wgops/core/internal';
import { checkTensor, FLOAT_DTYPES, type Kernel, type Operator, type OperatorGradient } from '@wgops/core/kernel';
import { checkEps } from '../arguments.js';
import { rowCount } from '../rows/layout.js';
import { cpuBackward, cpuForward } from './cpu.js';
import { type NormAttributes, type NormBackwardSignature, type NormSignature, rowsOf } from './signatures.js';
import { gpuBackward, gpuForward } from './webgpu.js';

type Floats = Tensor<FloatDType>;

/** The options that layer, RMS and group norm all take. */
export interface NormOptions<D extends FloatDType = FloatDType> extends OutOptions<Tensor<D>> {
  /** Scales the result. It has the dtype of `x`, or is f32. */
  readonly weight?: Tensor<D | 'f32'>;
  /** Added to the variance, inside the root; 1e-5 by default. */
  readonly eps?: number;
}

/** The options that fuse a norm with the addition before it. */
export interface ResidualOptions<D extends FloatDType = FloatDType> {
  /** Added to `x`, whose shape it has, before the norm. */
  readonly residual: Tensor<D>;
  /** Takes the sum in place of a new tensor. */
  readonly sum?: Tensor<D>;
}

/** What a norm gives when it is fused with an addition. */
export interface ResidualResult<D extends FloatDType = FloatDType, R extends number = number> {
  /** The norm of `sum`. */
  readonly out: Tensor<D, R>;
  /** `x + residual`, which is the next layer's residual. */
  readonly sum: Tensor<D, R>;
}

export const forwardKernels: readonly Kernel<NormSignature>[] = /* @__PURE__ */ kernelPair(
  FLOAT_DTYPES,
  gpuForward,
  cpuForward,
);
export const backwardKernels: readonly Kernel<NormBackwardSignature>[] = /* @__PURE__ */ kernelPair(
  FLOAT_DTYPES,
  gpuBackward,
  cpuBackward,
);

export function gradientBy(operator: Operator<NormBackwardSignature>): OperatorGradient<NormSignature> {
  return {
    uses: () => [operator],
    saves: ['x', 'sum', 'weight', 'statistics'],
    backward: ({ cotangents: { out: dOut, sum: dSum }, saved, wanted, attributes }) => {
      if (!dOut) return { branch: dSum, residual: dSum };
      const { dx, dWeight, dBias } = operator.run(dOut.context, {
        dtype: dOut.dtype,
        inputs: { x: (saved.x ?? saved.sum) as Floats, statistics: saved.statistics, weight: saved.weight, dOut, dSum },
        outputs: { dx: wanted.x ?? wanted.branch ?? wanted.residual, dWeight: wanted.weight, dBias: wanted.bias },
        attributes,
      });
      return { x: dx, branch: dx, residual: dx, weight: dWeight, bias: dBias };
    },
  };
}

type Options = NormOptions<FloatDType> & Partial<ResidualOptions<FloatDType>> & { readonly bias?: Floats };

/** Checks the rest of a call whose `x` is checked, and runs it. It gives `{ out, sum }` if there is a residual. */
export function standardize(
  operator: Operator<NormSignature>,
  x: Floats,
  { weight, bias, residual, eps = 1e-5, out, sum }: Options,
  parameterShape: Shape,
  { channels, groups, isCentered }: Omit<NormAttributes, 'eps'>,
): Floats | ResidualResult<FloatDType> {
  const { name } = operator;
  const { context, dtype, shape } = x;
  const dtypes: FloatDType[] = dtype === 'f32' ? [dtype] : [dtype, 'f32'];
  if (weight !== undefined) checkTensor(name, 'weight', weight, { context, dtypes, shape: parameterShape });
  if (bias !== undefined) checkTensor(name, 'bias', bias, { context, dtypes, shape: parameterShape });
  if (residual !== undefined) checkTensor(name, 'residual', residual, { context, dtypes: [dtype], shape });
  checkEps(name, eps);
  const attributes = { channels, groups, isCentered, eps };
  const results = operator.run(context, {
    dtype,
    inputs: residual ? { branch: x, residual, weight, bias } : { x, weight, bias },
    outputs: {
      out: { shape, dtype },
      sum: residual && { shape, dtype },
      statistics: { shape: [rowCount(rowsOf(attributes)), 2], dtype: 'f32' },
    },
    into: { out, sum },
    attributes,
  });
  // A pullback has a handle of its own.
  results.statistics.dispose();
  return results.sum ? { out: results.out, sum: results.sum } : results.out;
}
