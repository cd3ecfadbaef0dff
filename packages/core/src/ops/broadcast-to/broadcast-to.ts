import { NUMERIC_DTYPES } from '../../dtype.js';
import { broadcastKernels, copyOf } from '../../kernel/broadcast/broadcast.js';
import type { ElementwiseSignature } from '../../kernel/elementwise.js';
import { Operator } from '../../operator.js';
import type { Shape } from '../../shape.js';
import type { Tensor } from '../../tensor.js';
import { sumToOperator, sumToShape } from '../sum-to/sum-to.js';

/** Repeats a tensor along the axes that it is broadcast on. It and `sumTo` are each other's gradient. */
export const broadcastToOperator: Operator<ElementwiseSignature<'x'>> = /* @__PURE__ */ new Operator({
  name: 'broadcastTo',
  kernels: /* @__PURE__ */ broadcastKernels<ElementwiseSignature<'x'>>(
    NUMERIC_DTYPES,
    ({ context, inputs: { x }, outputs: { out } }) =>
      copyOf(x.dtype, x.dtype)(context, { shape: out.shape, inputs: [x], outputs: [out] }),
  ),
  gradient: {
    uses: () => [sumToOperator],
    backward: ({ cotangents, wanted }) => ({ x: wanted.x && sumToShape(cotangents.out as Tensor, wanted.x.shape) }),
  },
});

/** `x` repeated to `shape`, which it must broadcast to. */
export function broadcastTo(x: Tensor, shape: Shape): Tensor {
  const { context, dtype } = x;
  return broadcastToOperator.run(context, {
    dtype,
    inputs: { x },
    outputs: { out: { shape, dtype } },
    attributes: undefined,
  }).out;
}
