import { NUMERIC_DTYPES } from '../../dtype.js';
import { copyOf } from '../../kernel/broadcast/broadcast.js';
import type { ElementwiseSignature } from '../../kernel/elementwise.js';
import { kernelPair } from '../../kernel/pair.js';
import { Operator } from '../../operator.js';
import type { KernelCall } from '../../operator-types.js';
import type { Shape } from '../../shape.js';
import type { Tensor } from '../../tensor.js';
import { sumToOperator, sumToShape } from '../sum-to/sum-to.js';

function run({ context, inputs: { x }, outputs: { out } }: KernelCall<ElementwiseSignature<'x'>>): void {
  copyOf(x.dtype, x.dtype)(context, { shape: out.shape, inputs: [x], outputs: [out] });
}

/** Repeats a tensor along the axes that it is broadcast on. It and `sumTo` are each other's gradient. */
export const broadcastToOperator: Operator<ElementwiseSignature<'x'>> = /* @__PURE__ */ new Operator({
  name: 'broadcastTo',
  kernels: /* @__PURE__ */ kernelPair(NUMERIC_DTYPES, run, run, { inPlace: true }),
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
