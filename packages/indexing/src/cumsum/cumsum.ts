import type { DType, Tensor } from '@wgops/core';
import { checkAxis, checkBoolean, checkOptions, DTYPES, kernelPair } from '@wgops/core/internal';
import { checkTensor, type Kernel, Operator, prefixSum } from '@wgops/core/kernel';

/** The dtype of the running sums of dtype `D`: the same, except that bools are counted in i32. */
export type CumsumDType<D extends DType> = D extends 'bool' ? 'i32' : D;

/** Options of `cumsum`, whose result has dtype `D`. */
export interface CumsumOptions<D extends DType = DType> {
  /** The axis to sum along; the last by default. Rank 0 counts as shape `[1]`. */
  readonly axis?: number;
  /** Leaves each element out of its own sum, so that the first sum is zero. */
  readonly exclusive?: boolean;
  /** Sums from the far end. */
  readonly reverse?: boolean;
  /** A tensor to write the result to. */
  readonly out?: Tensor<D>;
}

/** The signature of `cumsumOperator`. */
export type CumsumSignature = {
  /** The terms. */
  inputs: { x: Tensor };
  /** Their running sums. */
  outputs: { out: Tensor };
  /** The axis is counted from the front. */
  attributes: Required<Omit<CumsumOptions, 'out'>>;
};

const run: Kernel<CumsumSignature>['run'] = ({ context, inputs, outputs, attributes }) =>
  prefixSum(context, inputs.x, outputs.out, attributes);

/** The operator behind `cumsum`. */
export const cumsumOperator: Operator<CumsumSignature> = /* @__PURE__ */ new Operator({
  name: 'cumsum',
  kernels: /* @__PURE__ */ kernelPair(DTYPES, run, run),
  gradient: {
    uses: () => [cumsumOperator],
    backward: ({ cotangents, attributes }) => ({
      x: cumsum(cotangents.out as Tensor, { ...attributes, reverse: !attributes.reverse }),
    }),
  },
});

/**
 * The running sums of `x` along an axis. Floats are added in f32 in a fixed order, and rounded once. Integers wrap.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([1, 2, 3], [3]);
 * console.log(await cumsum(x).read()); // [1, 3, 6]
 * console.log(await cumsum(x, { exclusive: true }).read()); // [0, 1, 3]
 * ```
 */
export function cumsum<D extends DType, R extends number>(
  x: Tensor<D, R>,
  options: CumsumOptions<NoInfer<CumsumDType<D>>> = {},
): Tensor<CumsumDType<D>, R> {
  checkTensor('cumsum', 'x', x);
  checkOptions('cumsum', options, ['axis', 'exclusive', 'reverse', 'out']);
  const { axis = -1, exclusive = false, reverse = false, out } = options;
  checkBoolean('cumsum', 'exclusive', exclusive);
  checkBoolean('cumsum', 'reverse', reverse);
  const { context, shape, dtype } = x;
  return cumsumOperator.run(context, {
    dtype,
    inputs: { x },
    outputs: { out: { shape, dtype: dtype === 'bool' ? 'i32' : dtype } },
    into: { out },
    attributes: { axis: checkAxis('cumsum', axis, Math.max(shape.length, 1)), exclusive, reverse },
  }).out as Tensor<CumsumDType<D>, R>;
}
