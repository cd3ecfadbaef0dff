import type { FloatDType, OutOptions, Tensor } from '@wgops/core';
import { checkFits, checkOptions, kernelPair } from '@wgops/core/internal';
import { checkTensor, FLOAT_DTYPES, Operator } from '@wgops/core/kernel';
import { maskedMatmulOperator, sddmm } from '../masked-matmul/masked-matmul.js';
import type { Pattern } from '../pattern/pattern.js';
import { LAYOUTS } from '../pattern/pattern.js';
import { crossingsOf, groupsOf, type Side } from '../pattern/views.js';
import type { MatmulSignature } from '../signatures.js';
import { checkMatrix, checkSparse, type SparseTensor } from '../tensor.js';
import { spmmOnCpu } from './cpu.js';
import { spmmOnGpu } from './webgpu.js';

/** The operator behind `matmul`. */
export const matmulOperator: Operator<MatmulSignature> = /* @__PURE__ */ new Operator({
  name: 'matmul',
  kernels: /* @__PURE__ */ kernelPair(FLOAT_DTYPES, spmmOnGpu, spmmOnCpu, { layouts: LAYOUTS }),
  gradient: {
    uses: () => [matmulOperator, maskedMatmulOperator],
    saves: ['values', 'dense', 'offsets'],
    backward({ cotangents, saved: { values, dense }, wanted, attributes }) {
      const [pattern, side] = [attributes.pattern as Pattern, attributes.side];
      const cotangent = cotangents.out as Tensor;
      const [left, right] = side === 'row' ? [cotangent, dense] : [dense, cotangent];
      return {
        values: wanted.values && sddmm('matmul', pattern, left, right),
        dense: wanted.dense && spmm('matmul', pattern, side === 'row' ? 'column' : 'row', values, cotangent),
      };
    },
  },
});

/** The matrix of `values` on `pattern` times `dense`. By `'column'`, it is the matrix's transpose that multiplies. */
export function spmm(
  caller: string,
  pattern: Pattern,
  side: Side,
  values: Tensor,
  dense: Tensor,
  out?: Tensor,
): Tensor {
  const { context, dtype } = dense;
  const rank = pattern.shape.length;
  const shape = dense.shape.with(rank - 2, pattern.shape[side === 'row' ? rank - 2 : rank - 1]);
  const call = { caller, dtype, layout: pattern.layout, outputs: { out: { shape, dtype } }, into: { out } };
  checkFits(caller, context, shape, dtype);
  if (out !== undefined) matmulOperator.check(context, { ...call, inputs: { values, dense } });
  const { offsets, order } = groupsOf(caller, pattern, side);
  const inputs = { values, dense, offsets, order, crossings: crossingsOf(caller, pattern, side) };
  const attributes = { pattern, side, width: dense.shape[rank - 1] ?? 1 };
  return matmulOperator.run(context, { inputs, attributes, ...call }).out;
}

/**
 * The dense product of the sparse `a`, `[...batch, R, C]`, and the dense `b`: matrices `[...batch, C, N]` or vectors
 * `[...batch, C]`. Elements that `a` does not store are skipped, so they hide a NaN in `b`.
 *
 * @example
 * ```ts
 * const a = csrTensor([0, 2, 3], [0, 2, 1], ctx.tensor([1, 2, 3], [3]), [2, 3]);
 * console.log(await matmul(a, ctx.tensor([1, 10, 100], [3])).read()); // [201, 30]
 * ```
 */
export function matmul<D extends FloatDType>(
  a: SparseTensor<D>,
  b: Tensor<NoInfer<D>>,
  options: OutOptions<Tensor<NoInfer<D>>> = {},
): Tensor<D> {
  checkSparse('matmul', 'a', a, { dtypes: FLOAT_DTYPES });
  checkMatrix('matmul', 'a', a);
  checkTensor('matmul', 'b', b, { context: a.context, dtypes: [a.dtype] });
  const vectors = a.shape.toSpliced(-2, 1);
  checkTensor('matmul', 'b', b, { shape: b.shape.length === vectors.length ? vectors : [...vectors, 'N'] });
  checkOptions('matmul', options, ['out']);
  return spmm('matmul', a.pattern, 'row', a.values, b, options.out) as Tensor<D>;
}
