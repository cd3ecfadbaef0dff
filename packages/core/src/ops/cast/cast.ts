import { checkDType, type DType } from '../../dtype.js';
import { checkOptions } from '../../errors.js';
import { type ElementwiseSignature, elementwiseKernels } from '../../kernel/elementwise.js';
import { Operator } from '../../operator.js';
import { checkTensor, type OutOptions, type Tensor } from '../../tensor.js';
import { castFormula } from './formula.js';

/** The operator behind `cast`. Its kernels are keyed by the dtype of the input. */
export const castOperator: Operator<ElementwiseSignature<'x'>> = /* @__PURE__ */ new Operator({
  name: 'cast',
  kernels: /* @__PURE__ */ elementwiseKernels(castFormula),
  gradient: {
    uses: () => [castOperator],
    backward: ({ cotangents, wanted }) => ({ x: wanted.x && cast(cotangents.out as Tensor, wanted.x.dtype) }),
  },
});

/**
 * A copy of `x` in another dtype. Floats round to nearest even. They become integers by truncation, saturating,
 * with NaN as 0. `i32` and `u32` wrap into each other, and all but zero is true.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([0.1, 257], [2]);
 * console.log(await cast(x, 'bf16').read()); // [0.1001, 256]
 * ```
 */
export function cast<D extends DType, R extends number>(
  x: Tensor<DType, R>,
  dtype: D,
  options: OutOptions<Tensor<NoInfer<D>>> = {},
): Tensor<D, R> {
  checkTensor('cast', 'x', x);
  checkDType('cast', 'dtype', dtype);
  checkOptions('cast', options, ['out']);
  const outputs = { out: { shape: x.shape, dtype } };
  const call = { dtype: x.dtype, inputs: { x }, outputs, into: options, attributes: undefined };
  return castOperator.run(x.context, call).out as Tensor<D, R>;
}
