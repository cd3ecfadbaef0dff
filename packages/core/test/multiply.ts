// An operator defined as another package would define one. Core's own are all linear, so they have no second order.
import { sumTo, type Tensor } from '@wgops/core';
import {
  broadcastShapes,
  type ElementwiseSignature,
  elementwiseKernels,
  FLOAT_DTYPES,
  Operator,
  sumToOperator,
} from '@wgops/core/kernel';

type Floats = Tensor<'f32'>;

export const multiplyOperator: Operator<ElementwiseSignature<'a' | 'b'>> = new Operator({
  name: 'multiply',
  kernels: elementwiseKernels({
    name: 'multiply',
    dtypes: FLOAT_DTYPES,
    inputs: ['a', 'b'],
    wgsl: () => 'a * b',
    cpu: () => (a, b) => a * b,
  }),
  gradient: {
    uses: () => [multiplyOperator, sumToOperator],
    saves: ['a', 'b'],
    backward: ({ cotangents, saved, wanted }) => ({
      a: wanted.a && sumTo(multiply(cotangents.out as Floats, saved.b), wanted.a.shape),
      b: wanted.b && sumTo(multiply(cotangents.out as Floats, saved.a), wanted.b.shape),
    }),
  },
});

export function multiply(a: Floats, b: Tensor): Floats {
  const { context, dtype } = a;
  const out = { shape: broadcastShapes('multiply', { a: a.shape, b: b.shape }), dtype };
  return multiplyOperator.run(context, { dtype, inputs: { a, b }, outputs: { out }, attributes: undefined })
    .out as Floats;
}
