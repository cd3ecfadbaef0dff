// What the kernels of the operators on indices take and give. Each runs once for a pattern, and its key's dtype is i32.
import type { Shape, Tensor } from '@wgops/core';

/** Copies COO indices. One that is out of range is a fault, and becomes 0. */
export interface CheckCooSignature {
  /** `[axes, nnz]`. */
  inputs: { indices: Tensor<'i32'> };
  /** The copy. */
  outputs: { indices: Tensor<'i32'> };
  /** The lengths of the sparse axes. */
  attributes: { shape: Shape };
}

/** Copies CSR indices. A bad one is a fault, and becomes one that is within its range. */
export interface CheckCsrSignature {
  /** As `csrTensor` takes them. */
  inputs: { crows: Tensor<'i32'>; cols: Tensor<'i32'> };
  /** `starts` has the offsets of all batch items' rows, as if they were one matrix. */
  outputs: { starts: Tensor<'i32'>; cols: Tensor<'i32'> };
  /** `[R, C]` or `[B, R, C]`. */
  attributes: { shape: Shape };
}

/** Gives the coordinates of a CSR pattern's entries. */
export interface ExpandRowsSignature {
  /** As `CheckCsrSignature` gives them. */
  inputs: { starts: Tensor<'i32'>; cols: Tensor<'i32'> };
  /** `[2, nnz]`, or `[3, nnz]` with a batch. */
  outputs: { indices: Tensor<'i32'> };
  /** The rows in one batch item. */
  attributes: { rowsPerItem: number };
}

/** Gives the offsets that restart at 0 in each batch item. */
export interface RestartRowsSignature {
  /** `B·R + 1` offsets. */
  inputs: { starts: Tensor<'i32'> };
  /** `B·(R + 1)` offsets. */
  outputs: { crows: Tensor<'i32'> };
  /** `R`. */
  attributes: { rowsPerItem: number };
}

/** `out[row, at]` is the sum over the axes of `weights[row][axis] · indices[axis, picks[at]]`. */
export interface ProjectSignature {
  /** `indices` may be flat if it has one axis. Without `picks`, `at` is itself the entry. */
  inputs: { indices: Tensor<'i32'>; picks?: Tensor<'i32'> };
  /** It may be flat if it has one row. */
  outputs: { out: Tensor<'i32'> };
  /** A row for each of `out`. */
  attributes: { weights: readonly (readonly number[])[] };
}

/** A stable sort. */
export interface SortSignature {
  /** None is negative. */
  inputs: { keys: Tensor<'i32'> };
  /** The keys in rising order, and where each was. */
  outputs: { sorted: Tensor<'i32'>; order: Tensor<'i32'> };
  /** No key is greater. */
  attributes: { maxKey: number };
}

/** `offsets[k]` is the number of keys below `k`. */
export interface FindOffsetsSignature {
  /** They never fall. */
  inputs: { keys: Tensor<'i32'> };
  /** Of any length. */
  outputs: { offsets: Tensor<'i32'> };
  /** There are none. */
  attributes: undefined;
}

/** Sorts entries stably into row-major order, however many places there are. */
export interface FindRunsSignature {
  /** `[axes, nnz]`. */
  inputs: { indices: Tensor<'i32'> };
  /** The entries in that order, and for each the number of distinct places before its own. */
  outputs: { order: Tensor<'i32'>; keys: Tensor<'i32'> };
  /** The lengths of the axes. */
  attributes: { shape: Shape };
}
