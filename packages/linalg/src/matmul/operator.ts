import { cast, type FloatDType, reshape, sumTo, type Tensor } from '@wgops/core';
import { castOperator, Operator, sizeOf, sumToOperator, type TensorSpec } from '@wgops/core/kernel';
import { cpuMatmul } from './cpu.js';
import { type Factor, gradientProducts, type Matmul, type Product, transposeOf } from './product.js';
import { matrixMatmul } from './webgpu/matrix.js';
import { portableMatmul } from './webgpu/portable.js';

/** The gradient of an operand that is stored as `factor`, given the product that is its gradient as multiplied. */
function gradientOf(wanted: TensorSpec, factor: Factor, product: Product, [a, b]: Tensor[], variant: string): Tensor {
  const [attributes, inputs] = factor.transposed ? [transposeOf(product), { a: b, b: a }] : [product, { a, b }];
  const run = (out: TensorSpec): Tensor =>
    matmulOperator.run(a.context, { dtype: a.dtype, variant, inputs, outputs: { out }, attributes }).out;
  if (!factor.shared) return run(wanted);
  const size = sizeOf(wanted.shape);
  const terms = run({ shape: [product.count, size], dtype: 'f32' }) as Tensor<'f32'>;
  return reshape(cast(sumTo(terms, [size]), wanted.dtype as FloatDType), wanted.shape);
}

/** The operator behind `matmul`. Its gradients are products too, so it has every order. */
export const matmulOperator: Operator<Matmul> = /* @__PURE__ */ new Operator({
  name: 'matmul',
  kernels: [matrixMatmul, portableMatmul, cpuMatmul],
  gradient: {
    uses: () => [matmulOperator, sumToOperator, castOperator],
    saves: ['a', 'b'],
    backward({ cotangents, saved: { a, b }, wanted, attributes, variant }): Partial<Matmul['inputs']> {
      const given = cotangents.out as Tensor;
      const cotangent = given.dtype === a.dtype ? given : cast(given, a.dtype);
      const products = gradientProducts(attributes);
      return {
        a: wanted.a && gradientOf(wanted.a, attributes.a, products.a, [cotangent, b], variant),
        b: wanted.b && gradientOf(wanted.b, attributes.b, products.b, [a, cotangent], variant),
      };
    },
  },
});
