import { type Context, type DType, reshape, type Shape, type Tensor, WgopsError } from '@wgops/core';
import { argumentError, formatShape } from '@wgops/core/internal';
import { checkTensor, Structured, type TensorRule } from '@wgops/core/kernel';
import type { Pattern } from './pattern/pattern.js';

/** How a sparse tensor's indices are stored. */
export type SparseLayout = 'coo' | 'csr';

/** A sparse tensor with a coordinate for each entry on each sparse axis. */
export type CooTensor<D extends DType = DType> = SparseTensor<D, 'coo'>;

/** A sparse matrix, or a batch of them, with a column for each entry and an offset for each row. */
export type CsrTensor<D extends DType = DType> = SparseTensor<D, 'csr'>;

/**
 * Values at some places of a tensor that is zero elsewhere. It lives exactly as long as its `values`. Its indices are
 * shared with every tensor on the same pattern, and freed with the last of them: do not dispose of them or write to them.
 */
export class SparseTensor<D extends DType = DType, L extends SparseLayout = SparseLayout> extends Structured<D> {
  /** The context that the tensor lives in. */
  readonly context: Context;
  /** How the indices are stored. */
  readonly layout: L;
  /** The length along each axis: first the sparse ones, then those that the values have in full. */
  readonly shape: Shape;
  /** What the elements are. */
  readonly dtype: D;
  /** The number of entries, with repeats and stored zeros. */
  readonly nnz: number;
  /** @internal */
  readonly pattern: Pattern;

  /** @internal Takes over the handle `values`. */
  constructor(pattern: Pattern, values: Tensor<D>) {
    super(pattern, values);
    this.context = values.context;
    this.layout = pattern.layout as L;
    this.shape =
      values.shape.length === 1 ? pattern.shape : Object.freeze([...pattern.shape, ...values.shape.slice(1)]);
    this.dtype = values.dtype;
    this.nnz = pattern.nnz;
    this.pattern = pattern;
  }

  /** In COO, the entries' coordinates: `[sparse axes, nnz]`. */
  get indices(): { coo: Tensor<'i32'>; csr: undefined }[L] {
    return (this.layout === 'coo' ? this.pattern.indices : undefined) as never;
  }

  /** In CSR, where each row's entries start, and then where they end: flat, and from 0 again in each batch item. */
  get crows(): { coo: undefined; csr: Tensor<'i32'> }[L] {
    return this.pattern.crows as never;
  }

  /** In CSR, the entries' columns. */
  get cols(): { coo: undefined; csr: Tensor<'i32'> }[L] {
    return (this.layout === 'csr' ? this.pattern.indices : undefined) as never;
  }

  /** Whether the tensor, or its context, has been disposed. */
  get disposed(): boolean {
    return this.values.disposed;
  }

  /** The same pattern with other values, of any dtype. Nothing is copied, and gradients flow to `values`. */
  withValues<E extends DType>(values: Tensor<E>): SparseTensor<E, L> {
    checkSparse('withValues', 'the tensor', this);
    checkTensor('withValues', 'values', values, { context: this.context, shape: this.values.shape });
    return new SparseTensor(this.pattern, borrow(values));
  }

  /** The layout, dtype and shape, as in `csr f16[2, 3] with 4 entries`. */
  override toString(): string {
    return `${this.layout} ${this.dtype}${formatShape(this.shape)} with ${this.nnz} ${this.nnz === 1 ? 'entry' : 'entries'}`;
  }

  /** @internal What `console.log` shows in Node, in place of the whole context. */
  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return `SparseTensor ${this}${this.disposed ? ' (disposed)' : ''}`;
  }

  /** For trees: the same pattern around the handle `values`, which it takes over. */
  protected override around(values: Tensor): SparseTensor {
    return new SparseTensor(this.pattern, values);
  }
}

/** A handle of our own on a caller's tensor, through which gradients flow. */
export function borrow<D extends DType>(x: Tensor<D>): Tensor<D> {
  return reshape(x, x.shape);
}

/** The sparse tensor for an operator's result, which is the caller's own handle if that is `out`. */
export function resultOn<D extends DType, L extends SparseLayout>(
  pattern: Pattern,
  values: Tensor,
  out?: Tensor,
): SparseTensor<D, L> {
  return new SparseTensor(pattern, (values === out ? borrow(out) : values) as Tensor<D>);
}

/** Throws unless `value` is a live sparse tensor that keeps to `rule`. */
export function checkSparse(
  operator: string,
  argument: string,
  value: unknown,
  rule?: Omit<TensorRule, 'shape'>,
): asserts value is SparseTensor {
  if (!(value instanceof SparseTensor)) {
    throw argumentError('INVALID_ARGUMENT', operator, argument, 'a sparse tensor', value);
  }
  checkTensor(operator, argument, value.values, rule);
  if (value.pattern.indices.disposed || value.pattern.crows?.disposed) {
    throw new WgopsError(
      'DISPOSED',
      operator,
      `${argument} must have live indices, got ${value} whose own are disposed`,
    );
  }
  if (value.pattern.overwritten) {
    throw new WgopsError('OVERWRITTEN', operator, `the indices of ${argument} have been overwritten through \`out\``);
  }
}

/** Throws unless `a` is a matrix or a batch of them, with no dense axis, whose rows and columns can be numbered. */
export function checkMatrix(operator: string, argument: string, a: SparseTensor): void {
  const { shape, rowCount, columnCount } = a.pattern;
  if (shape.length < 2 || a.shape.length > shape.length) {
    throw argumentError('INVALID_SHAPE', operator, argument, 'a matrix or a batch of them, with no dense axis', a);
  }
  if (Math.max(rowCount, columnCount) >= 2 ** 31) {
    throw argumentError('TOO_LARGE', operator, argument, 'a batch with under 2³¹ rows and columns in all', a);
  }
}
