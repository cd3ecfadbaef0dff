import type { Tensor } from '@wgops/core';
import { argumentError, isFloat, kernelPair, Tree } from '@wgops/core/internal';
import { checkTensor, FLOAT_DTYPES, Operator, type TensorSpec } from '@wgops/core/kernel';
import { cpuGlobalNorm, cpuGlobalNormBackward } from './cpu.js';
import type { GlobalNormBackwardSignature, GlobalNormSignature } from './signatures.js';
import { gpuGlobalNorm, gpuGlobalNormBackward } from './webgpu.js';

/** The operator behind the gradient of `globalNorm`. */
export const globalNormBackwardOperator: Operator<GlobalNormBackwardSignature> =
  /* @__PURE__ */ new Operator<GlobalNormBackwardSignature>({
    name: 'globalNormBackward',
    kernels: /* @__PURE__ */ kernelPair(FLOAT_DTYPES, gpuGlobalNormBackward, cpuGlobalNormBackward),
  });

/** The operator behind `globalNorm`. Its kernels are keyed by the dtype of the first tensor, and take any mixture. */
export const globalNormOperator: Operator<GlobalNormSignature> = /* @__PURE__ */ new Operator<GlobalNormSignature>({
  name: 'globalNorm',
  kernels: /* @__PURE__ */ kernelPair(FLOAT_DTYPES, gpuGlobalNorm, cpuGlobalNorm),
  gradient: {
    uses: () => [globalNormBackwardOperator],
    saves: (_, differentiated) => [...differentiated, 'norm'],
    backward({ cotangents, saved, wanted }) {
      const inputs: Record<string, Tensor> = { norm: saved.norm, dNorm: cotangents.norm as Tensor };
      const outputs: Record<string, TensorSpec> = {};
      for (const name in wanted) if (wanted[name]) inputs[name] = outputs[name] = saved[name];
      const [{ dtype }] = Object.values(outputs);
      return globalNormBackwardOperator.run(saved.norm.context, { dtype, inputs, outputs, attributes: undefined });
    },
  },
});

/**
 * The 2-norm of the elements of all the float tensors in a tree, which may differ in shape and dtype. It stays on the
 * device, for `adamW`'s `clip`.
 *
 * @example
 * ```ts
 * const gradients = { weight: ctx.tensor([1, 2], [2]), bias: ctx.tensor([2], [1]) };
 * console.log(await globalNorm(gradients).read()); // [3]
 * ```
 */
export function globalNorm(tree: unknown): Tensor<'f32', 0> {
  const read = new Tree('globalNorm', 'tree', tree);
  const floats = read.match('globalNorm', 'tree', tree).filter((_, at) => isFloat(read.tensors[at].dtype));
  if (floats.length === 0) {
    throw argumentError('INVALID_ARGUMENT', 'globalNorm', 'tree', 'a float tensor, or a tree with one', tree);
  }
  const { context, dtype } = floats[0].value as Tensor;
  const inputs: Record<string, Tensor> = {};
  for (const [at, { path, value }] of floats.entries()) {
    checkTensor('globalNorm', path, value, { context });
    inputs[`x${at}`] = value;
  }
  const outputs = { norm: { shape: [], dtype: 'f32' } } as const;
  return globalNormOperator.run(context, { dtype, inputs, outputs, attributes: undefined }).norm as Tensor<'f32', 0>;
}
