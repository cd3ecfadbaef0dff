import type { Tensor } from '@wgops/core';
import { argumentError, checkAxis, checkOptions, DTYPES, kernelPair } from '@wgops/core/internal';
import { checkTensor, type KernelCall, loadElements, Operator, storeElements } from '@wgops/core/kernel';
import { copyPiecesOnGpu, slicesOf } from '../copy/pieces.js';
import { get, indexGetOperator } from '../get/operator.js';
import type { AxisOptions } from '../items.js';
import { forEachSelected } from '../keys/cpu.js';
import type { Selection } from '../selection/selection.js';

/** The signature of `concatOperator`. */
export type ConcatSignature = {
  /** The tensors, in order. */
  inputs: Readonly<Record<string, Tensor>>;
  /** The tensors, joined. */
  outputs: { out: Tensor };
  /** The slice of the result that each input fills, by the input's name. */
  attributes: Readonly<Record<string, Selection>>;
};

function gpuConcat({ context, inputs, outputs: { out }, attributes: slices }: KernelCall<ConcatSignature>): void {
  copyPiecesOnGpu(context, 'concat', out, inputs, slices);
}

function cpuConcat({ inputs, outputs: { out }, attributes: slices }: KernelCall<ConcatSignature>): void {
  const result = new Float64Array(out.size);
  for (const name in inputs) {
    const values = loadElements(inputs[name]);
    forEachSelected(slices[name], Uint32Array.of(0), (element, offset) => {
      result[offset] = values[element];
    });
  }
  storeElements(out, result);
}

/** The operator behind `concat`. */
export const concatOperator: Operator<ConcatSignature> = /* @__PURE__ */ new Operator({
  name: 'concat',
  kernels: /* @__PURE__ */ kernelPair(DTYPES, gpuConcat, cpuConcat),
  gradient: {
    uses: () => [indexGetOperator],
    backward({ cotangents, wanted, attributes: slices }): ConcatSignature['inputs'] {
      const sliceOf = (name: string): Tensor =>
        get(cotangents.out as Tensor, {}, { caller: 'concat', selection: slices[name], distinct: true });
      return Object.fromEntries(Object.keys(slices).flatMap((name) => (wanted[name] ? [[name, sliceOf(name)]] : [])));
    },
  },
});

/**
 * Joins tensors along an axis, 0 by default. They have one dtype, and the same lengths on the other axes.
 *
 * @example
 * ```ts
 * const a = ctx.tensor([1, 2], [2, 1]);
 * const b = ctx.tensor([3, 4], [2, 1]);
 * console.log(await concat([a, b], { axis: 1 }).read()); // [1, 3, 2, 4]
 * ```
 */
export function concat<const T extends readonly Tensor[]>(
  tensors: T & readonly Tensor<T[0]['dtype']>[],
  options: AxisOptions<T[0]['dtype']> = {},
): Tensor<T[0]['dtype'], T[0]['shape']['length']> {
  const caller = 'concat';
  if (!Array.isArray(tensors) || tensors.length === 0) {
    throw argumentError('INVALID_ARGUMENT', caller, 'tensors', 'an array of at least one tensor', tensors);
  }
  const [first] = tensors;
  checkTensor(caller, 'tensors[0]', first);
  checkOptions(caller, options, ['axis', 'out']);
  const { context, dtype } = first;
  const { axis: given = 0, out } = options;
  const axis = checkAxis(caller, given, first.shape.length);
  const rule = { context, dtypes: [dtype], shape: (first.shape as readonly (number | string)[]).with(axis, 'any') };
  const inputs: Record<string, Tensor> = {};
  let length = 0;
  for (const [at, tensor] of tensors.entries()) {
    checkTensor(caller, `tensors[${at}]`, tensor, rule);
    inputs[`tensors[${at}]`] = tensor;
    length += tensor.shape[axis];
  }
  const shape = first.shape.with(axis, length);
  const slices = slicesOf(caller, shape, axis, inputs);
  const call = { dtype, inputs, outputs: { out: { shape, dtype } }, into: { out }, attributes: slices };
  return concatOperator.run(context, call).out;
}
