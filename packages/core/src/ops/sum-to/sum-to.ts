import { type DType, NUMERIC_DTYPES } from '../../dtype.js';
import { argumentError, checkOptions } from '../../errors.js';
import { copyOf } from '../../kernel/broadcast/broadcast.js';
import type { ElementwiseSignature } from '../../kernel/elementwise.js';
import { kernelPair } from '../../kernel/pair.js';
import { Operator } from '../../operator.js';
import type { KernelCall } from '../../operator-types.js';
import { broadcastsTo, checkShape, formatShape, type Shape, sameShape } from '../../shape.js';
import { checkTensor, type OutOptions, type Tensor } from '../../tensor.js';
import { broadcastTo, broadcastToOperator } from '../broadcast-to/broadcast-to.js';

function run({ context, inputs: { x }, outputs: { out } }: KernelCall<ElementwiseSignature<'x'>>): void {
  copyOf(x.dtype, x.dtype)(context, { shape: x.shape, inputs: [x], outputs: [out] });
}

/** The operator behind `sumTo`. */
export const sumToOperator: Operator<ElementwiseSignature<'x'>> = /* @__PURE__ */ new Operator({
  name: 'sumTo',
  kernels: /* @__PURE__ */ kernelPair(NUMERIC_DTYPES, run, run, { inPlace: true }),
  gradient: {
    uses: () => [broadcastToOperator],
    backward: ({ cotangents, wanted }) => ({ x: wanted.x && broadcastTo(cotangents.out as Tensor, wanted.x.shape) }),
  },
});

/**
 * Undoes broadcasting: sums `x` over the axes along which `shape` would be stretched. `[]` sums everything.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([1, 2, 3, 4, 5, 6], [2, 3]);
 * console.log(await sumTo(x, [3]).read()); // [5, 7, 9]
 * console.log(await sumTo(x, []).read()); // [21]
 * ```
 */
export function sumTo<D extends Exclude<DType, 'bool'>, const S extends Shape>(
  x: Tensor<D>,
  shape: S,
  options: OutOptions<Tensor<NoInfer<D>>> = {},
): Tensor<D, S['length']> {
  checkTensor('sumTo', 'x', x, { dtypes: NUMERIC_DTYPES });
  checkShape('sumTo', 'shape', shape);
  checkOptions('sumTo', options, ['out']);
  if (!broadcastsTo(shape, x.shape)) {
    throw argumentError('INVALID_SHAPE', 'sumTo', 'shape', `one that broadcasts to ${formatShape(x.shape)}`, shape);
  }
  const { context, dtype } = x;
  const call = { dtype, inputs: { x }, outputs: { out: { shape, dtype } }, into: options, attributes: undefined };
  return sumToOperator.run(context, call).out as Tensor<D, S['length']>;
}

/** For gradients: `sumTo`, but `cotangent` itself where there is nothing to sum. */
export function sumToShape(cotangent: Tensor, shape: Shape): Tensor {
  return sameShape(cotangent.shape, shape) ? cotangent : sumTo(cotangent as Tensor<'f32'>, shape);
}
