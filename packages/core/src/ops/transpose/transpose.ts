import { DTYPES } from '../../dtype.js';
import { kernelPair } from '../../kernel/pair.js';
import { Operator } from '../../operator.js';
import type { Tensor } from '../../tensor.js';
import { cpuTranspose } from './cpu.js';
import type { TransposeSignature } from './signature.js';
import { gpuTranspose } from './wgsl.js';

/** Copies a tensor with its axes in another order. */
export const transposeOperator: Operator<TransposeSignature> = /* @__PURE__ */ new Operator({
  name: 'transpose',
  kernels: /* @__PURE__ */ kernelPair(DTYPES, gpuTranspose, cpuTranspose),
  gradient: {
    uses: () => [transposeOperator],
    backward: ({ cotangents, attributes: axes }) => ({
      x: permuteAxes(cotangents.out as Tensor, { axes: axes.map((_, axis) => axes.indexOf(axis)) }),
    }),
  },
});

/** Runs `transposeOperator`, on `axes` that have been checked. By default the last two swap. */
export function permuteAxes(
  x: Tensor,
  options: { readonly axes?: readonly number[]; readonly out?: Tensor; readonly caller?: string } = {},
): Tensor {
  const { context, dtype, shape } = x;
  const { axes = [...shape.slice(2).keys(), shape.length - 1, shape.length - 2], out, caller } = options;
  const outputs = { out: { shape: axes.map((axis) => shape[axis]), dtype } };
  return transposeOperator.run(context, { caller, dtype, inputs: { x }, outputs, into: { out }, attributes: axes }).out;
}
