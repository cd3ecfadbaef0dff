import { cast, type DType, stopGradient, sumTo, type Tensor } from '@wgops/core';
import {
  argumentError,
  checkFits,
  checkInteger,
  checkOptions,
  countNonzero,
  locateNonzero,
} from '@wgops/core/internal';
import { checkTensor } from '@wgops/core/kernel';
import { merge } from '../coalesce/coalesce.js';
import { gather } from '../mask-as/mask-as.js';
import { Pattern } from '../pattern/pattern.js';
import { coalescedPattern, coordinatesOf } from '../pattern/rows.js';
import { type CooTensor, type CsrTensor, checkSparse, type SparseLayout, SparseTensor } from '../tensor.js';
import { afterCount, relabel } from './after-count.js';

/** For each place of the first `axes` axes of `x`, whether it holds anything but zeros. */
function occupied(x: Tensor, axes: number): Tensor<'bool'> {
  const flags = cast(stopGradient(x), 'bool');
  if (axes === x.shape.length) return flags;
  const perPlace = x.shape.map((length, axis) => (axis < axes ? length : 1));
  return cast(sumTo(cast(flags, 'u32'), perPlace), 'bool');
}

function fromDense(caller: string, dense: Tensor, axes: number, layout: SparseLayout): Promise<SparseTensor> {
  const shape = dense.shape.slice(0, axes);
  // Finding the entries takes a word for each element, which is more than a tensor of halves has.
  checkFits(caller, dense.context, dense.shape, 'i32');
  return afterCount(
    dense,
    async () => {
      const { running, total } = dense.context.scope(() => countNonzero(caller, occupied(dense, axes)));
      return { running, count: (await total.read())[0] };
    },
    (x, { running, count }) => {
      const [indices] = locateNonzero(caller, running, shape, [[axes, count]]);
      const pattern = coalescedPattern(caller, indices, shape, layout);
      return new SparseTensor(pattern, gather(caller, pattern, x));
    },
  );
}

function asCoo(pattern: Pattern): Pattern {
  if (pattern.layout === 'coo') return pattern;
  const { shape, isCoalesced } = pattern;
  return pattern.derivePattern(
    'coo',
    () => new Pattern(shape, { indices: coordinatesOf('toCoo', pattern) }, isCoalesced),
  );
}

/** `pattern` must be coalesced. */
function asCsr(pattern: Pattern): Pattern {
  if (pattern.layout === 'csr') return pattern;
  return pattern.derivePattern('csr', () => coalescedPattern('toCsr', pattern.indices, pattern.shape, 'csr'));
}

/** Options of `toCoo`. */
export interface ToCooOptions {
  /** How many of a dense tensor's first axes become sparse; all of them by default. */
  readonly sparseAxes?: number;
}

/**
 * `x` in COO. A sparse `x` keeps its entries and their order. A dense one gives its elements that are not zero, in
 * row-major order; with `sparseAxes` below its rank, its slices along the other axes that are not all zero. Only an
 * asynchronous scope owns the result.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([1, 0, 2, 0, 3, 0], [2, 3]);
 * const a = await toCoo(x);
 * console.log(await a.indices.read(), await a.values.read()); // [0, 0, 1, 0, 2, 1], [1, 2, 3]
 * ```
 */
export async function toCoo<D extends DType>(
  x: Tensor<D> | SparseTensor<D>,
  options: ToCooOptions = {},
): Promise<CooTensor<D>> {
  checkOptions('toCoo', options, ['sparseAxes']);
  if (x instanceof SparseTensor) {
    checkSparse('toCoo', 'x', x);
    const axes = x.pattern.shape.length;
    if ((options.sparseAxes ?? axes) !== axes) {
      throw argumentError('INVALID_ARGUMENT', 'toCoo', 'sparseAxes', `${axes}, as in ${x}`, options.sparseAxes);
    }
    return relabel(x, asCoo) as Promise<CooTensor<D>>;
  }
  checkTensor('toCoo', 'x', x);
  const { sparseAxes = x.shape.length } = options;
  checkInteger('toCoo', 'sparseAxes', sparseAxes, 0, x.shape.length);
  return fromDense('toCoo', x, sparseAxes, 'coo') as Promise<CooTensor<D>>;
}

/**
 * The matrix, or batch of matrices, `x` in CSR and coalesced. A dense one gives its elements that are not zero. No
 * scope owns the result.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([1, 0, 2, 0, 3, 0], [2, 3]);
 * const a = await toCsr(x);
 * console.log(await a.crows.read(), await a.cols.read(), await a.values.read()); // [0, 2, 3], [0, 2, 1], [1, 2, 3]
 * ```
 */
export async function toCsr<D extends DType>(x: Tensor<D> | SparseTensor<D>): Promise<CsrTensor<D>> {
  const isSparse = x instanceof SparseTensor;
  if (isSparse) checkSparse('toCsr', 'x', x);
  else checkTensor('toCsr', 'x', x);
  const rank = x.shape.length;
  if (rank < 2 || rank > 3 || (isSparse && x.pattern.shape.length < rank)) {
    throw argumentError('INVALID_SHAPE', 'toCsr', 'x', 'of rank 2 or 3, with no dense axis', x);
  }
  checkFits('toCsr', x.context, [rank === 3 ? x.shape[0] : 1, x.shape[rank - 2] + 1], 'i32');
  if (!isSparse) return fromDense('toCsr', x, rank, 'csr') as Promise<CsrTensor<D>>;
  return (x.pattern.isCoalesced ? relabel(x, asCsr) : merge('toCsr', x, 'csr')) as Promise<CsrTensor<D>>;
}
