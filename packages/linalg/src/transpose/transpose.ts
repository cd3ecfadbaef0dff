import type { DType, Tensor } from '@wgops/core';
import { argumentError, checkOptions, checkTensor, Operator } from '@wgops/core/kernel';
import { checkAxes } from '../axes.js';
import { cpuTranspose } from './cpu.js';
import type { TransposeSignature } from './signature.js';
import { webgpuTranspose } from './webgpu.js';

/** Options of {@link transpose}. */
export interface TransposeOptions<D extends DType = DType> {
  /** The axis of `x` that each of the result's is. Negative ones count from the end. By default the last two swap. */
  readonly axes?: readonly number[];
  /** Takes the result in place of a new tensor. */
  readonly out?: Tensor<D>;
}

/** The operator behind `transpose`. */
export const transposeOperator: Operator<TransposeSignature> = /* @__PURE__ */ new Operator({
  name: 'transpose',
  kernels: [webgpuTranspose, cpuTranspose],
  gradient: {
    uses: () => [transposeOperator],
    backward: ({ cotangents, attributes: axes }) => ({
      x: transpose(cotangents.out as Tensor, { axes: axes.map((_, axis) => axes.indexOf(axis)) }),
    }),
  },
});

function permutationOf({ shape }: Tensor, axes: readonly number[] | undefined): number[] {
  const rank = shape.length;
  if (axes === undefined) {
    if (rank < 2) throw argumentError('INVALID_SHAPE', 'transpose', 'the shape of x', 'of rank 2 or more', shape);
    return [...shape.slice(2).keys(), rank - 1, rank - 2];
  }
  if (Array.isArray(axes) && axes.length === rank) return checkAxes('transpose', 'axes', axes, rank);
  throw argumentError('INVALID_ARGUMENT', 'transpose', 'axes', `an array of the ${rank} axes of x`, axes);
}

/** A copy of `x` with its axes in another order. Before a product, `matmul`'s own flags do this for nothing. */
export function transpose<D extends DType, R extends number>(
  x: Tensor<D, R>,
  options: TransposeOptions<NoInfer<D>> = {},
): Tensor<D, R> {
  checkTensor('transpose', 'x', x);
  checkOptions('transpose', options, ['axes', 'out']);
  const { context, dtype } = x;
  const axes = permutationOf(x, options.axes);
  return transposeOperator.run(context, {
    dtype,
    inputs: { x },
    outputs: { out: { shape: axes.map((axis) => x.shape[axis]), dtype } },
    into: { out: options.out },
    attributes: axes,
  }).out as Tensor<D, R>;
}
