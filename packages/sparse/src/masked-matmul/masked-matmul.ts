import type { DType, FloatDType, OutOptions, Tensor } from '@wgops/core';
import { checkBoolean, checkOptions, kernelPair, permuteAxes } from '@wgops/core/internal';
import { checkTensor, FLOAT_DTYPES, Operator } from '@wgops/core/kernel';
import { matmulOperator, spmm } from '../matmul/matmul.js';
import type { Pattern } from '../pattern/pattern.js';
import { LAYOUTS } from '../pattern/pattern.js';
import { linesOf } from '../pattern/views.js';
import type { MaskedMatmulSignature } from '../signatures.js';
import { checkMatrix, checkSparse, resultOn, type SparseLayout, type SparseTensor } from '../tensor.js';
import { sddmmOnCpu } from './cpu.js';
import { sddmmOnGpu } from './webgpu.js';

/** The operator behind `maskedMatmul`. */
export const maskedMatmulOperator: Operator<MaskedMatmulSignature> = /* @__PURE__ */ new Operator({
  name: 'maskedMatmul',
  kernels: /* @__PURE__ */ kernelPair(FLOAT_DTYPES, sddmmOnGpu, sddmmOnCpu, { layouts: LAYOUTS }),
  gradient: {
    uses: () => [matmulOperator],
    saves: ['left', 'right', 'rows'],
    backward: ({ cotangents: { out }, saved, wanted, attributes: { pattern } }) => ({
      left: wanted.left && spmm('maskedMatmul', pattern as Pattern, 'row', out as Tensor, saved.right),
      right: wanted.right && spmm('maskedMatmul', pattern as Pattern, 'column', out as Tensor, saved.left),
    }),
  },
});

/** `left` times the transpose of `right`, at the entries of `pattern`. Either may lack its last axis, if both do. */
export function sddmm(caller: string, pattern: Pattern, left: Tensor, right: Tensor, out?: Tensor): Tensor {
  const { context, dtype } = left;
  return maskedMatmulOperator.run(context, {
    caller,
    dtype,
    layout: pattern.layout,
    inputs: { left, right, rows: linesOf(caller, pattern, 'row'), columns: linesOf(caller, pattern, 'column') },
    outputs: { out: { shape: [pattern.nnz], dtype } },
    into: { out },
    attributes: { pattern, depth: left.shape[pattern.shape.length - 1] ?? 1 },
  }).out;
}

/** Options of `maskedMatmul`. `out` receives the values. */
export interface MaskedMatmulOptions<D extends FloatDType = FloatDType> extends OutOptions<Tensor<D>> {
  /** Takes `b` as `[...batch, C, K]`, as keys are, which saves a pass over it. */
  readonly transposeB?: boolean;
}

/**
 * The product of the dense `a`, `[...batch, R, K]`, and `b`, `[...batch, K, C]`, computed only at the entries of `mask`,
 * whose layout and indices the result shares. The values of `mask` are not read.
 *
 * @example
 * ```ts
 * const diagonal = csrTensor([0, 1, 2], [0, 1], ctx.zeros([2], 'bool'), [2, 2]);
 * const x = ctx.tensor([1, 2, 3, 4], [2, 2]);
 * console.log(await maskedMatmul(x, x, diagonal).values.read()); // [7, 22]
 * ```
 */
export function maskedMatmul<D extends FloatDType, L extends SparseLayout>(
  a: Tensor<D>,
  b: Tensor<NoInfer<D>>,
  mask: SparseTensor<DType, L>,
  options: MaskedMatmulOptions<NoInfer<D>> = {},
): SparseTensor<D, L> {
  const caller = 'maskedMatmul';
  checkSparse(caller, 'mask', mask);
  checkMatrix(caller, 'mask', mask);
  checkOptions(caller, options, ['transposeB', 'out']);
  const { context, pattern, layout, shape } = mask;
  const { transposeB = false, out } = options;
  checkBoolean(caller, 'transposeB', transposeB);
  checkTensor(caller, 'a', a, { context, dtypes: FLOAT_DTYPES, shape: [...shape.slice(0, -1), 'K'] });
  const { dtype } = a;
  const depth = a.shape[shape.length - 1];
  const bShape = transposeB ? [...shape.toSpliced(-2, 1), depth] : shape.with(-2, depth);
  checkTensor(caller, 'b', b, { context, dtypes: [dtype], shape: bShape });
  if (out !== undefined) {
    const outputs = { out: { shape: [mask.nnz], dtype } };
    maskedMatmulOperator.check(context, { dtype, layout, inputs: { left: a, right: b }, outputs, into: { out } });
  }
  const values = transposeB
    ? sddmm(caller, pattern, a, b, out)
    : context.scope(() => sddmm(caller, pattern, a, permuteAxes(b, { caller }), out));
  return resultOn(pattern, values, out);
}
