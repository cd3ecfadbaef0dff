import type { DType, OutOptions, Shape, Tensor } from '@wgops/core';
import { checkOptions, DTYPES, kernelPair } from '@wgops/core/internal';
import { checkTensor, Operator } from '@wgops/core/kernel';
import type { Pattern } from '../pattern/pattern.js';
import { LAYOUTS } from '../pattern/pattern.js';
import type { MaskAsSignature } from '../signatures.js';
import { checkSparse, resultOn, type SparseLayout, type SparseTensor } from '../tensor.js';
import { scatterAdd, toDenseOperator } from '../to-dense/to-dense.js';
import { gatherOnCpu } from './cpu.js';
import { gatherOnGpu } from './webgpu.js';

/** What the kernels need, which also serve `transpose`. */
export type Gather = Omit<MaskAsSignature, 'attributes'> & { attributes: { readonly shape: Shape } };

/** The operator behind `maskAs`. */
export const maskAsOperator: Operator<MaskAsSignature> = /* @__PURE__ */ new Operator({
  name: 'maskAs',
  kernels: /* @__PURE__ */ kernelPair<MaskAsSignature>(DTYPES, gatherOnGpu, gatherOnCpu, { layouts: LAYOUTS }),
  gradient: {
    uses: () => [toDenseOperator],
    // A handle on any of a pattern's tensors holds the whole pattern.
    saves: ['indices'],
    backward: ({ cotangents, attributes }) => ({
      x: scatterAdd('maskAs', attributes as Pattern, cotangents.out as Tensor),
    }),
  },
});

/** The elements of `x` at the entries of `pattern`. */
export function gather(caller: string, pattern: Pattern, x: Tensor, out?: Tensor): Tensor {
  const { layout, indices, starts } = pattern;
  const { context, dtype } = x;
  return maskAsOperator.run(context, {
    caller,
    dtype,
    layout,
    inputs: { x, indices, starts },
    outputs: { out: { shape: [pattern.nnz, ...x.shape.slice(pattern.shape.length)], dtype } },
    into: out === undefined ? undefined : { out },
    attributes: pattern,
  }).out;
}

/**
 * The elements of the dense `x` at the entries of `mask`, whose layout and indices the result shares. The values of
 * `mask` are not read: a stored zero selects, and a zero of `x` stays stored. `out` receives the values.
 *
 * @example
 * ```ts
 * const mask = csrTensor([0, 2, 3], [0, 2, 1], ctx.zeros([3], 'bool'), [2, 3]);
 * const x = ctx.tensor([1, 2, 3, 4, 5, 6], [2, 3]);
 * console.log(await maskAs(x, mask).values.read()); // [1, 3, 5]
 * ```
 */
export function maskAs<D extends DType, L extends SparseLayout>(
  x: Tensor<D>,
  mask: SparseTensor<DType, L>,
  options: OutOptions<Tensor<NoInfer<D>>> = {},
): SparseTensor<D, L> {
  checkSparse('maskAs', 'mask', mask);
  checkTensor('maskAs', 'x', x, { context: mask.context, shape: mask.shape });
  checkOptions('maskAs', options, ['out']);
  return resultOn(mask.pattern, gather('maskAs', mask.pattern, x, options.out), options.out);
}
