import type { DType, Shape, Tensor } from '@wgops/core';
import { argumentError, sizeOf } from '@wgops/core/internal';
import { checkTensor, Operator } from '@wgops/core/kernel';
import { indexKernels, indexSpec } from '../pattern/index-map.js';
import { Pattern } from '../pattern/pattern.js';
import type { CheckCooSignature } from '../pattern/signatures.js';
import { borrow, type CooTensor, SparseTensor } from '../tensor.js';
import { checkRangeOnHost, copyInRange } from './check-range.js';
import { checkSparseShape, type IndexData, readIndexData } from './index-data.js';

/** The operator behind `cooTensor`, for indices in a tensor. */
export const checkCooOperator: Operator<CheckCooSignature> = /* @__PURE__ */ new Operator({
  name: 'cooTensor',
  kernels: /* @__PURE__ */ indexKernels('coo', ({ context, inputs, outputs, attributes: { shape } }) =>
    copyInRange(context, inputs.indices, shape, 0, outputs.indices),
  ),
});

function isCoalesced(indices: Int32Array, axes: number, nnz: number): boolean {
  for (let entry = 1; entry < nnz; entry++) {
    let rise = 0;
    for (let axis = 0; axis < axes && rise === 0; axis++)
      rise = indices[axis * nnz + entry] - indices[axis * nnz + entry - 1];
    if (rise <= 0) return false;
  }
  return true;
}

/**
 * A COO tensor. `indices` is `[s, nnz]`, the entries' coordinates on the first `s` axes of `shape`, and `values` is
 * `[nnz, ...the other axes]`. Entries may be in any order, and those at one place add up.
 *
 * The values are shared and the indices copied. Indices in arrays are checked at once. Those in a tensor are checked on
 * the device, where a bad one is a fault that reaches all that is computed from them.
 *
 * @example
 * ```ts
 * const [rows, columns] = [[0, 0, 1], [0, 2, 1]];
 * const a = cooTensor([rows, columns], ctx.tensor([1, 2, 3], [3]), [2, 3]);
 * console.log(await toDense(a).read()); // [1, 0, 2, 0, 3, 0]
 * ```
 */
export function cooTensor<D extends DType>(indices: IndexData, values: Tensor<D>, shape: Shape): CooTensor<D> {
  const caller = 'cooTensor';
  checkTensor(caller, 'values', values);
  checkSparseShape(caller, shape);
  const { context } = values;
  const given = readIndexData(caller, 'indices', indices, context);
  // An array of no rows cannot say how long they are.
  const [axes, nnz] = Array.isArray(indices) && indices.length === 0 ? [0, values.shape[0] ?? 0] : given.shape;
  if (nnz === undefined || given.shape.length > 2 || axes > shape.length) {
    const expected = `[s, nnz], with s at most ${shape.length}`;
    throw argumentError('INVALID_SHAPE', caller, 'the shape of indices', expected, given.shape);
  }
  checkTensor(caller, 'values', values, { shape: [nnz, ...shape.slice(axes)] });
  const lengths = shape.slice(0, axes);
  if (given.host) checkRangeOnHost(caller, given.host, lengths, 0);
  if (nnz > 0 && sizeOf(lengths) === 0)
    throw argumentError('INVALID_SHAPE', caller, 'shape', 'one with room for an entry', shape);

  const own = given.host
    ? context.tensor(given.host, [axes, nnz], 'i32')
    : checkCooOperator.run(context, {
        dtype: 'i32',
        layout: 'coo',
        inputs: { indices: given.tensor },
        outputs: { indices: indexSpec(axes, nnz) },
        attributes: { shape: lengths },
      }).indices;
  const pattern = new Pattern(lengths, { indices: own }, given.host ? isCoalesced(given.host, axes, nnz) : false);
  return new SparseTensor(pattern, borrow(values));
}
