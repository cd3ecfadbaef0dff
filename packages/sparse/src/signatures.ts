// What the kernels of the operators on values take and give. Every index in them is valid, unless it carries a fault.
import type { Shape, Tensor } from '@wgops/core';
import type { SparseLayout } from './tensor.js';

/** What a kernel may know of a pattern beside its tensors. */
export interface PatternInfo {
  /** How the indices are stored. */
  readonly layout: SparseLayout;
  /** The lengths of the sparse axes. */
  readonly shape: Shape;
  /** The number of entries. */
  readonly nnz: number;
  /** Whether the entries are known to be distinct and in row-major order. */
  readonly isCoalesced: boolean;
}

/** `out[entry]` is the element, or the slice, of `x` at the entry's place. */
export interface MaskAsSignature {
  /** In COO `indices` is `[axes, nnz]`. In CSR it is the columns, and `starts` the offsets of all batch items' rows. */
  inputs: { x: Tensor; indices: Tensor<'i32'>; starts?: Tensor<'i32'> };
  /** The values. */
  outputs: { out: Tensor };
  /** The mask's pattern. */
  attributes: PatternInfo;
}

/** `out[key]` is the sum of `values[order[at]]` over the `at` where `keys[at]` is that key. Bools are joined by *or*. */
export interface SumByKeySignature {
  /** `keys` never fall. Without `order`, the entries are stored by key. */
  inputs: { values: Tensor; keys: Tensor<'i32'>; order?: Tensor<'i32'> };
  /** It ends in the dense axes of `values`, and a key numbers the places of the others in row-major order. */
  outputs: { out: Tensor };
  /** The pattern of `values`. */
  attributes: PatternInfo;
}

/** `out[at]` is `x[indices[at]]`: a CSR tensor's values from the order by row to that by column, or back. */
export interface TransposeSignature {
  /** `indices` is a permutation. */
  inputs: { x: Tensor; indices: Tensor<'i32'> };
  /** The values in their new order. */
  outputs: { out: Tensor };
  /** `shape` is `[nnz]`, and `pattern` that of the tensor before it is transposed. */
  attributes: { shape: Shape; pattern: PatternInfo; isBack: boolean };
}

/** `out[line]` is the sum of `values[order[at]] · dense[crossings[at]]` over the `at` within the line's `offsets`. */
export interface MatmulSignature {
  /** Lines are numbered on from one batch item to the next. Without `order`, the entries are stored by line. */
  inputs: { values: Tensor; dense: Tensor; offsets: Tensor<'i32'>; order?: Tensor<'i32'>; crossings: Tensor<'i32'> };
  /** Like `dense`, it has rows of `width` elements. */
  outputs: { out: Tensor };
  /** `side` says whether the lines are the pattern's rows or, for its transpose, its columns. */
  attributes: { pattern: PatternInfo; side: 'row' | 'column'; width: number };
}

/** `out[entry]` is the dot product of `left[rows[entry]]` and `right[columns[entry]]`. */
export interface MaskedMatmulSignature {
  /** Rows and columns are numbered on from one batch item to the next. */
  inputs: { left: Tensor; right: Tensor; rows: Tensor<'i32'>; columns: Tensor<'i32'> };
  /** The values. */
  outputs: { out: Tensor };
  /** `depth` is the length of the vectors. */
  attributes: { pattern: PatternInfo; depth: number };
}

/** The entries of each row, and the row of each entry. Rows are numbered on from one batch item to the next. */
export type RowInputs = {
  /** Where in `order` each row's entries start, and then where the last row's end. */
  offsets: Tensor<'i32'>;
  /** The entries by row. It is absent if they are stored so. */
  order?: Tensor<'i32'>;
  /** The row of each entry. */
  rows: Tensor<'i32'>;
};

/** `out[entry]` is the sum of `x[order[at]]` over the `at` where `keys[at]` is that entry, or −∞ if there is none. */
export interface SumRepeatsSignature {
  /** An entry's key is the first entry at its place, and `keys` never fall. */
  inputs: { x: Tensor; keys: Tensor<'i32'>; order: Tensor<'i32'> };
  /** It is f32, so that the sums are not rounded before the softmax. */
  outputs: { out: Tensor };
  /** The unsorted keys, as a pattern along the entries. */
  attributes: PatternInfo;
}

/** The softmax of each row's entries. A row whose greatest entry is not finite is all NaN. */
export interface SoftmaxSignature {
  /** `x` is the values. */
  inputs: RowInputs & { x: Tensor };
  /** The new values. */
  outputs: { out: Tensor };
  /** The pattern of `x`. */
  attributes: PatternInfo;
}

/** `out` is `scale · (value − Σ left · right)`, where the sum is over the entry's row. */
export interface SoftmaxGradientSignature {
  /** Each term has an element for each entry. Either `value`, or both `left` and `right`, may be absent, and so zero. */
  inputs: RowInputs & { scale: Tensor; value?: Tensor; left?: Tensor; right?: Tensor };
  /** An element for each entry. */
  outputs: { out: Tensor };
  /** The pattern of the terms. */
  attributes: PatternInfo;
}
