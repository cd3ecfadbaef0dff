import type { Shape, Tensor } from '@wgops/core';
import { sizeOf } from '@wgops/core/internal';
import { Structure } from '@wgops/core/kernel';
import type { PatternInfo } from '../signatures.js';
import type { SparseLayout } from '../tensor.js';

export type Indices = Tensor<'i32'>;

/** A pattern's own tensors, which have been checked. */
export interface PatternTensors {
  /** In COO all the coordinates, `[axes, nnz]`. In CSR the columns, `[nnz]`. */
  readonly indices: Indices;
  /** In CSR, the rows' offsets as the caller sees them. */
  readonly crows?: Indices;
  /** In CSR, the offsets of all batch items' rows, as if they were one matrix. Without a batch it is `crows`. */
  readonly starts?: Indices;
}

/** The longest chain of patterns that each keep the next. Without a limit, transposing over and over would keep them all. */
const GENERATIONS = 3;

/** The places of a sparse tensor's entries. It never changes, so all that follows from it is worked out once. */
export class Pattern extends Structure implements PatternInfo {
  readonly layout: SparseLayout;
  /** The lengths of the sparse axes. */
  readonly shape: Shape;
  readonly nnz: number;
  readonly indices: Indices;
  readonly crows: Indices | undefined;
  readonly starts: Indices | undefined;
  /** Whether the entries are known to be distinct and in row-major order, which saves sorting them. */
  readonly isCoalesced: boolean;
  /** As a batch of matrices, the rows and the columns of all its items together. */
  readonly rowCount: number;
  readonly columnCount: number;
  /** The number of distinct places, once `coalesce` has read it back. */
  distinct: number | undefined;
  private generation = 0;

  constructor(shape: Shape, { indices, crows, starts = crows }: PatternTensors, isCoalesced: boolean) {
    super(indices.context, crows && starts ? [indices, crows, starts] : [indices]);
    this.layout = crows ? 'csr' : 'coo';
    this.shape = Object.freeze([...shape]);
    this.nnz = indices.shape[indices.shape.length - 1];
    this.indices = indices;
    this.crows = crows;
    this.starts = starts;
    this.isCoalesced = isCoalesced;
    this.rowCount = sizeOf(shape.slice(0, -1));
    this.columnCount = sizeOf(shape.toSpliced(-2, 1));
  }

  /** Like `derive`, for the pattern of a result. Give it values at once: it may have no other holder. */
  derivePattern(key: string, make: () => Pattern): Pattern {
    if (this.generation === GENERATIONS) return this.context.scope(make);
    const { pattern } = this.derive(key, () => ({ pattern: make() }));
    pattern.generation = this.generation + 1;
    return pattern;
  }
}

/** The layouts that most operators here have kernels for. */
export const LAYOUTS = ['coo', 'csr'] as const;
