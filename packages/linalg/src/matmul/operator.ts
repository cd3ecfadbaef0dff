import { reshape, type Tensor } from '@wgops/core';
import { permuteAxes } from '@wgops/core/internal';
import { Operator, type TensorSpec, transposeOperator } from '@wgops/core/kernel';
import { cudaMatmuls } from '#cuda-matmul';
import { cpuMatmul } from './cpu.js';
import { type Factor, gradientProducts, type MatmulSignature, type Product, transposeOf } from './product.js';
import { matrixMatmul } from './webgpu/matrix.js';
import { portableMatmul } from './webgpu/portable.js';

/** The batch as one `[count · inner, outer]` matrix, transposed first unless `isStacked`. */
function stacked(x: Tensor, isStacked: boolean, count: number, outer: number, inner: number): Tensor {
  return isStacked ? x : permuteAxes(reshape(x, [count, outer, inner]), { caller: 'matmul' });
}

/** The sum over a batch of products as one product, by concatenating them along K. */
function summed({
  inputs,
  attributes,
}: Pick<MatmulSignature, 'inputs' | 'attributes'>): Pick<MatmulSignature, 'inputs' | 'attributes'> {
  const { count, rows, columns, inner, a, b } = attributes;
  return {
    inputs: {
      a: stacked(inputs.a, a.transposed, count, rows, inner),
      b: stacked(inputs.b, !b.transposed, count, columns, inner),
    },
    attributes: {
      ...attributes,
      count: 1,
      inner: count * inner,
      a: { ...a, transposed: true },
      b: { ...b, transposed: false },
    },
  };
}

/** The gradient of an operand that is stored as `factor`, given the product that is its gradient as multiplied. */
function gradientOf(out: TensorSpec, factor: Factor, product: Product, [a, b]: Tensor[], variant?: string): Tensor {
  const each = factor.transposed
    ? { inputs: { a: b, b: a }, attributes: transposeOf(product) }
    : { inputs: { a, b }, attributes: product };
  const { inputs, attributes } = factor.shared ? summed(each) : each;
  // An f32 cotangent of half operands is multiplied as it is: rounding it would lose all that is out of their range.
  const dtype = a.dtype === 'f32' ? b.dtype : a.dtype;
  return matmulOperator.run(a.context, { dtype, variant, inputs, outputs: { out }, attributes }).out;
}

/** The operator behind `matmul`. Its gradients are products too, so it has every order. */
export const matmulOperator: Operator<MatmulSignature> = /* @__PURE__ */ new Operator({
  name: 'matmul',
  kernels: /* @__PURE__ */ cudaMatmuls.concat(matrixMatmul, portableMatmul, cpuMatmul),
  gradient: {
    uses: () => [matmulOperator, transposeOperator],
    saves: ['a', 'b'],
    backward({ cotangents, saved: { a, b }, wanted, attributes, variant }): Partial<MatmulSignature['inputs']> {
      const cotangent = cotangents.out as Tensor;
      const products = gradientProducts(attributes);
      return {
        a: wanted.a && gradientOf(wanted.a, attributes.a, products.a, [cotangent, b], variant),
        b: wanted.b && gradientOf(wanted.b, attributes.b, products.b, [a, cotangent], variant),
      };
    },
  },
});
