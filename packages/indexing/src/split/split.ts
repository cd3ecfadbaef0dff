import type { DType, Tensor } from '@wgops/core';
import { argumentError, checkAxis, checkInteger, checkOptions, DTYPES, kernelPair } from '@wgops/core/internal';
import { bitsOf, checkTensor, type KernelCall, Operator, type TensorSpec } from '@wgops/core/kernel';
import { concatOperator } from '../concat/concat.js';
import { copyPiecesOnGpu, slicesOf } from '../copy/pieces.js';
import { forEachSelected } from '../keys/cpu.js';
import type { Selection } from '../selection/selection.js';

/** Options of `split`. */
export interface SplitOptions {
  /** The axis to cut; 0 by default. A negative one counts from the end. */
  readonly axis?: number;
}

/** The signature of `splitOperator`. */
export type SplitSignature = {
  /** The tensor to cut. */
  inputs: { x: Tensor };
  /** The pieces, in order. */
  outputs: Readonly<Record<string, Tensor>>;
  /** The slice of `x` that each piece is, by the piece's name. */
  attributes: Readonly<Record<string, Selection>>;
};

function gpu({ context, inputs: { x }, outputs, attributes: slices }: KernelCall<SplitSignature>): void {
  copyPiecesOnGpu(context, 'split', x, outputs, slices);
}

function cpu({ inputs: { x }, outputs, attributes: slices }: KernelCall<SplitSignature>): void {
  const whole = bitsOf(x);
  for (const name in outputs) {
    const piece = bitsOf(outputs[name]);
    forEachSelected(slices[name], Uint32Array.of(0), (element, offset) => {
      piece[element] = whole[offset];
    });
  }
}

/** The operator behind `split`. */
export const splitOperator: Operator<SplitSignature> = /* @__PURE__ */ new Operator({
  name: 'split',
  kernels: /* @__PURE__ */ kernelPair(DTYPES, gpu, cpu),
  gradient: {
    uses: () => [concatOperator],
    backward({ cotangents, wanted, attributes: slices }): { x: Tensor } {
      const { context, dtype } = Object.values(cotangents).find(Boolean) as Tensor;
      const inputs: Record<string, Tensor> = {};
      for (const name in slices) inputs[name] = cotangents[name] ?? context.zeros(slices[name].shape, dtype);
      const call = { caller: 'split', dtype, inputs, outputs: { out: wanted.x as TensorSpec }, attributes: slices };
      return { x: concatOperator.run(context, call).out };
    },
  },
});

/** The length of each piece of an axis of `length`. */
function checkSizes(sizes: number | readonly number[], length: number): readonly number[] {
  if (!Array.isArray(sizes)) {
    checkInteger('split', 'sizes, if it is no array,', sizes, 1);
    const count = Math.max(Math.ceil(length / sizes), 1);
    return Array.from({ length: count }, (_, at) => Math.min(sizes, length - at * sizes));
  }
  for (const [at, size] of sizes.entries()) checkInteger('split', `sizes[${at}]`, size, 0);
  if (sizes.length > 0 && sizes.reduce((sum, size) => sum + size) === length) return sizes;
  throw argumentError('INVALID_SHAPE', 'split', 'sizes', `one or more that add up to the axis's ${length}`, sizes);
}

/**
 * Cuts `x` along an axis, 0 by default, into copies of consecutive pieces. `sizes` lists their lengths. As in PyTorch,
 * one number is the length of every piece but the last, which may be shorter.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([1, 2, 3, 4, 5, 6], [2, 3]);
 * const [left, right] = split(x, [1, 2], { axis: 1 });
 * console.log(await left.read(), await right.read()); // [1, 4], [2, 3, 5, 6]
 * ```
 */
export function split<D extends DType, R extends number, const S extends number | readonly number[]>(
  x: Tensor<D, R>,
  sizes: S,
  options: SplitOptions = {},
): Pieces<Tensor<D, R>, S> {
  checkTensor('split', 'x', x);
  checkOptions('split', options, ['axis']);
  const { context, shape, dtype } = x;
  const { axis: given = 0 } = options;
  const axis = checkAxis('split', given, shape.length);
  const outputs: Record<string, TensorSpec> = {};
  for (const [at, size] of checkSizes(sizes, shape[axis]).entries()) {
    outputs[`pieces[${at}]`] = { shape: shape.with(axis, size), dtype };
  }
  const attributes = slicesOf('split', shape, axis, outputs);
  const pieces = splitOperator.run(context, { dtype, inputs: { x }, outputs, attributes });
  return Object.values(pieces) as Pieces<Tensor<D, R>, S>;
}

/** What `split` gives: a `T` for each of the sizes `S`. */
export type Pieces<T, S> = S extends readonly number[] ? { -readonly [K in keyof S]: T } : T[];
