import { type DType, NUMERIC_DTYPES } from '../../dtype.js';
import { checkOptions } from '../../errors.js';
import { type ElementwiseSignature, elementwiseKernels } from '../../kernel/elementwise.js';
import { Operator } from '../../operator.js';
import { type BroadcastRank, broadcastShapes, sameShape } from '../../shape.js';
import { checkTensor, type OutOptions, type Tensor } from '../../tensor.js';
import { sumToOperator, sumToShape } from '../sum-to/sum-to.js';

/** The operator behind `add`. Autodiff also sums cotangents with it. */
export const addOperator: Operator<ElementwiseSignature<'a' | 'b'>> = /* @__PURE__ */ new Operator({
  name: 'add',
  kernels: /* @__PURE__ */ elementwiseKernels({
    name: 'add',
    dtypes: NUMERIC_DTYPES,
    inputs: ['a', 'b'],
    wgsl: () => 'a + b',
    cpu: () => (a, b) => a + b,
  }),
  gradient: {
    uses: () => [sumToOperator],
    backward: ({ cotangents, wanted }) => ({
      a: wanted.a && sumToShape(cotangents.out as Tensor, wanted.a.shape),
      b: wanted.b && sumToShape(cotangents.out as Tensor, wanted.b.shape),
    }),
  },
});

/**
 * `a + b`, broadcast by NumPy's rules. Integers wrap. `out` takes the result in place of a new tensor.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([1, 2, 3, 4, 5, 6], [2, 3]);
 * console.log(await add(x, ctx.tensor([10, 20, 30], [3])).read()); // [11, 22, 33, 14, 25, 36]
 * ```
 */
export function add<D extends Exclude<DType, 'bool'>, A extends number = number, B extends number = number>(
  a: Tensor<D, A>,
  b: Tensor<NoInfer<D>, B>,
  options: OutOptions<Tensor<NoInfer<D>>> = {},
): Tensor<D, NoInfer<BroadcastRank<A, B>>> {
  checkTensor('add', 'a', a, { dtypes: NUMERIC_DTYPES });
  const { context, dtype } = a;
  checkTensor('add', 'b', b, { dtypes: [dtype], context });
  checkOptions('add', options, ['out']);
  const shape = sameShape(a.shape, b.shape) ? a.shape : broadcastShapes('add', { a: a.shape, b: b.shape });
  const call = { dtype, inputs: { a, b }, outputs: { out: { shape, dtype } }, into: options, attributes: undefined };
  return addOperator.run(context, call).out as Tensor<D, BroadcastRank<A, B>>;
}
