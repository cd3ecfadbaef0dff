import type { FloatDType, Tensor } from '@wgops/core';
import { argumentError, kernelPair } from '@wgops/core/internal';
import { checkTensor, FLOAT_DTYPES, loadElements, Operator, storeElements } from '@wgops/core/kernel';
import { scanOnGpu } from './webgpu.js';

/** The signature of `allFiniteOperator`. */
export type AllFiniteSignature = {
  /** Floats of any shapes and dtypes, under any names. */
  inputs: Record<string, Tensor>;
  /** A bool of rank 0. */
  outputs: { out: Tensor };
  /** It has none. */
  attributes: undefined;
};

/** The operator behind `allFinite`. Its kernels are keyed by the dtype of the first tensor, and take any mixture. */
export const allFiniteOperator: Operator<AllFiniteSignature> = /* @__PURE__ */ new Operator<AllFiniteSignature>({
  name: 'allFinite',
  kernels: /* @__PURE__ */ kernelPair(
    FLOAT_DTYPES,
    ({ inputs, outputs }) => scanOnGpu(Object.values(inputs), outputs.out),
    ({ inputs, outputs }) => {
      const allAreFinite = (tensor: Tensor): boolean => loadElements(tensor).every(Number.isFinite);
      storeElements(outputs.out, [Number(Object.values(inputs).every(allAreFinite))]);
    },
  ),
});

/**
 * Whether no element of any of `tensors` is infinite or NaN. The answer stays on the device, for `adamW` or `where`.
 *
 * @example
 * ```ts
 * const a = ctx.tensor([1, 2], [2]);
 * const b = ctx.tensor([70000], [1], 'f16'); // overflows
 * console.log(await allFinite([a]).read()); // [1]
 * console.log(await allFinite([a, b]).read()); // [0]
 * ```
 */
export function allFinite(tensors: readonly Tensor<FloatDType>[]): Tensor<'bool', 0> {
  if (!Array.isArray(tensors) || tensors.length === 0) {
    throw argumentError('INVALID_ARGUMENT', 'allFinite', 'tensors', 'an array with a tensor in it', tensors);
  }
  const inputs: Record<string, Tensor> = {};
  for (const [at, tensor] of tensors.entries()) {
    const name = `tensors[${at}]`;
    checkTensor('allFinite', name, tensor, { dtypes: FLOAT_DTYPES });
    inputs[name] = tensor;
  }
  const { context, dtype } = tensors[0];
  const outputs = { out: { shape: [], dtype: 'bool' } } as const;
  return allFiniteOperator.run(context, { dtype, inputs, outputs, attributes: undefined }).out as Tensor<'bool', 0>;
}
