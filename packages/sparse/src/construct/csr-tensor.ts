import { type DType, reshape, type Shape, type Tensor } from '@wgops/core';
import { argumentError, formatShape, sameShape, sizeOf } from '@wgops/core/internal';
import { checkTensor, Operator } from '@wgops/core/kernel';
import { indexKernels, indexSpec } from '../pattern/index-map.js';
import { csrPattern } from '../pattern/rows.js';
import type { CheckCsrSignature } from '../pattern/signatures.js';
import { type CsrTensor, SparseTensor } from '../tensor.js';
import { checkCrowsOnHost, joinCrows } from './check-crows.js';
import { checkRangeOnHost, copyInRange } from './check-range.js';
import { checkSparseShape, type IndexData, onDevice, readIndexData } from './index-data.js';

/** The operator behind `csrTensor`, for indices in tensors. */
export const checkCsrOperator: Operator<CheckCsrSignature> = /* @__PURE__ */ new Operator({
  name: 'csrTensor',
  kernels: /* @__PURE__ */ indexKernels('csr', ({ context, inputs, outputs, attributes: { shape } }) => {
    joinCrows(context, inputs.crows, shape, inputs.cols.size, outputs.starts);
    copyInRange(context, inputs.cols, shape, shape.length - 1, outputs.cols);
  }),
});

function checkShapeAmong(argument: string, actual: Shape, allowed: readonly Shape[]): void {
  if (allowed.some((shape) => sameShape(shape, actual))) return;
  throw argumentError(
    'INVALID_SHAPE',
    'csrTensor',
    `the shape of ${argument}`,
    allowed.map(formatShape).join(' or '),
    actual,
  );
}

function isCoalesced(starts: readonly number[], cols: Int32Array): boolean {
  for (let row = 0; row + 1 < starts.length; row++) {
    for (let entry = starts[row] + 1; entry < starts[row + 1]; entry++)
      if (cols[entry] <= cols[entry - 1]) return false;
  }
  return true;
}

/**
 * A CSR matrix of shape `[R, C]`, or a batch `[B, R, C]` of them. `crows` has `R + 1` offsets for each batch item, from
 * 0 in each, and `cols` and `values` run on from one item to the next. They may be flat, or `[B, R + 1]` and `[B, n]` as
 * in PyTorch; the result's are flat. A row's columns may be in any order, and entries at one place add up.
 *
 * The values are shared and the indices copied. Indices in arrays are checked at once. Those in a tensor are checked on
 * the device, where a bad one is a fault that reaches all that is computed from them.
 *
 * @example
 * ```ts
 * const a = csrTensor([0, 2, 3], [0, 2, 1], ctx.tensor([1, 2, 3], [3]), [2, 3]);
 * console.log(await toDense(a).read()); // [1, 0, 2, 0, 3, 0]
 * ```
 */
export function csrTensor<D extends DType>(
  crows: IndexData,
  cols: IndexData,
  values: Tensor<D>,
  shape: Shape,
): CsrTensor<D> {
  const caller = 'csrTensor';
  checkTensor(caller, 'values', values);
  checkSparseShape(caller, shape);
  if (shape.length !== 2 && shape.length !== 3) {
    throw argumentError('INVALID_SHAPE', caller, 'shape', '[R, C] or [B, R, C]', shape);
  }
  const { context } = values;
  const [offsets, columns] = [
    readIndexData(caller, 'crows', crows, context),
    readIndexData(caller, 'cols', cols, context),
  ];
  const [batch, rows, nnz] = [shape.slice(0, -2), shape[shape.length - 2], sizeOf(columns.shape)];
  const items = sizeOf(batch);
  const shapesOf = (size: number, each: number): Shape[] =>
    batch.length && Number.isInteger(each) ? [[size], [items, each]] : [[size]];
  checkShapeAmong('crows', offsets.shape, shapesOf(items * (rows + 1), rows + 1));
  checkShapeAmong('cols', columns.shape, shapesOf(nnz, nnz && nnz / items));
  checkShapeAmong('values', values.shape, shapesOf(nnz, nnz && nnz / items));
  const starts = offsets.host && checkCrowsOnHost(caller, offsets.host, rows, nnz);
  if (columns.host) checkRangeOnHost(caller, columns.host, shape, shape.length - 1);
  if (nnz > 0 && sizeOf(shape) === 0)
    throw argumentError('INVALID_SHAPE', caller, 'shape', 'one with room for an entry', shape);

  const pattern = context.scope(() => {
    if (starts && columns.host) {
      const own = [starts, columns.host].map((data) => context.tensor(data, [data.length], 'i32'));
      return csrPattern(caller, shape, own[0], own[1], isCoalesced(starts, columns.host));
    }
    const inputs = { crows: onDevice(context, offsets), cols: onDevice(context, columns) };
    const outputs = { starts: indexSpec(items * rows + 1), cols: indexSpec(nnz) };
    const own = checkCsrOperator.run(context, { dtype: 'i32', layout: 'csr', inputs, outputs, attributes: { shape } });
    return csrPattern(caller, shape, own.starts, own.cols, false);
  });
  return new SparseTensor(pattern, reshape(values, [nnz]));
}
