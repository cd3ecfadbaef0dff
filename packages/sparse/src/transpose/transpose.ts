import type { DType, Tensor } from '@wgops/core';
import { argumentError, checkFits, DTYPES, kernelPair } from '@wgops/core/internal';
import { Operator } from '@wgops/core/kernel';
import { gatherOnCpu } from '../mask-as/cpu.js';
import { gatherOnGpu } from '../mask-as/webgpu.js';
import { type Indices, Pattern } from '../pattern/pattern.js';
import { allAxes, axisWeights, project, take } from '../pattern/project.js';
import { coordinatesOf, csrPattern } from '../pattern/rows.js';
import { invert } from '../pattern/sort.js';
import { groupsOf } from '../pattern/views.js';
import type { TransposeSignature } from '../signatures.js';
import { borrow, checkSparse, type SparseLayout, SparseTensor } from '../tensor.js';

/** The operator behind `transpose` in CSR. */
export const transposeOperator: Operator<TransposeSignature> = /* @__PURE__ */ new Operator({
  name: 'transpose',
  kernels: /* @__PURE__ */ kernelPair<TransposeSignature>(DTYPES, gatherOnGpu, gatherOnCpu, { layouts: ['csr'] }),
  gradient: {
    uses: () => [transposeOperator],
    saves: ['indices'],
    backward: ({ cotangents, attributes }) => ({
      x: reorder(attributes.pattern as Pattern, cotangents.out as Tensor, !attributes.isBack),
    }),
  },
});

function reorder(pattern: Pattern, x: Tensor, isBack: boolean): Tensor {
  const order = groupsOf('transpose', pattern, 'column').order as Indices;
  const indices = isBack ? pattern.derive('back to rows', () => ({ back: invert('transpose', order) })).back : order;
  const { context, dtype, shape } = x;
  const call = { inputs: { x, indices }, outputs: { out: { shape, dtype } }, attributes: { shape, pattern, isBack } };
  return transposeOperator.run(context, { dtype, layout: 'csr', ...call }).out;
}

function swapLastTwo(items: readonly number[]): number[] {
  return [...items.slice(0, -2), ...items.slice(-2).reverse()];
}

function transposedOf(pattern: Pattern): Pattern {
  const caller = 'transpose';
  return pattern.derivePattern('transposed', () => {
    const { shape, nnz } = pattern;
    const coordinates = coordinatesOf(caller, pattern);
    if (pattern.layout === 'coo') {
      const indices = project(caller, coordinates, axisWeights(shape, swapLastTwo(allAxes(shape))), coordinates.shape);
      return new Pattern(swapLastTwo(shape), { indices }, false);
    }
    const { offsets, order } = groupsOf(caller, pattern, 'column');
    const cols = project(caller, coordinates, axisWeights(shape, [shape.length - 2]), [nnz], order);
    // A copy, since the new pattern may outlive this one.
    const starts = take(caller, offsets, offsets.size);
    return csrPattern(caller, swapLastTwo(shape), starts, cols, pattern.isCoalesced);
  });
}

/**
 * `a` with its last two sparse axes swapped. In COO it shares `a`'s values; in CSR they are put in the new order.
 *
 * @example
 * ```ts
 * const a = csrTensor([0, 2, 3], [0, 2, 1], ctx.tensor([1, 2, 3], [3]), [2, 3]);
 * console.log(await toDense(transpose(a)).read()); // [1, 0, 0, 3, 2, 0]
 * ```
 */
export function transpose<D extends DType, L extends SparseLayout>(a: SparseTensor<D, L>): SparseTensor<D, L> {
  checkSparse('transpose', 'a', a);
  const { pattern, values } = a;
  if (pattern.shape.length < 2) {
    throw argumentError('INVALID_SHAPE', 'transpose', 'a', 'a tensor with at least two sparse axes', a);
  }
  if (a.layout === 'coo') return new SparseTensor(transposedOf(pattern), borrow(values));
  checkFits('transpose', a.context, [...a.shape.slice(0, -2), a.shape[a.shape.length - 1] + 1], 'i32');
  const reordered = reorder(pattern, values, false) as Tensor<D>;
  return new SparseTensor(transposedOf(pattern), reordered);
}
