import { type BroadcastRank, type FloatDType, type Shape, type Tensor, WgopsError } from '@wgops/core';
import {
  argumentError,
  broadcastTo,
  checkBoolean,
  checkDType,
  checkFits,
  checkOptions,
  formatShape,
  sizeOf,
} from '@wgops/core/internal';
import { broadcastShapes, checkTensor, FLOAT_DTYPES } from '@wgops/core/kernel';
import { matmulOperator } from './operator.js';
import type { Product } from './product.js';

/** A kernel of {@link matmul}: cuBLASLt, WGSL on tensor cores, within default limits, on the CPU, or your own. */
export type MatmulVariant = 'cublas' | 'matrix' | 'portable' | 'reference' | (string & {});

/** Options of {@link matmul}, whose result has the dtype `R`. */
export interface MatmulOptions<R extends FloatDType = FloatDType> {
  /** Multiplies by the transpose of each matrix of `a`, at no cost. */
  readonly transposeA?: boolean;
  /** The same for `b`. A weight stored as `[outputs, inputs]`, as in PyTorch, wants this. */
  readonly transposeB?: boolean;
  /** The result's dtype: the operands', by default, or f32. */
  readonly dtype?: R;
  /** Forces a kernel, for the gradients too. By default it is the fastest that the device can run. */
  readonly variant?: MatmulVariant;
  /** Takes the result in place of a new tensor. */
  readonly out?: Tensor<NoInfer<R>>;
}

/** The rank of a product of matrices of ranks `A` and `B`. With a vector, or an unknown rank, it is unknown. */
export type MatmulRank<A extends number, B extends number> = 1 extends A | B ? number : BroadcastRank<A, B>;

const OPTIONS = ['transposeA', 'transposeB', 'dtype', 'variant', 'out'];

/** An operand's axes as they are multiplied. A vector has no outer one. */
interface Axes {
  readonly batch: Shape;
  readonly outer: Shape;
  readonly inner: number;
}

function axesOf(name: 'a' | 'b', { shape }: Tensor, transposed: boolean): Axes {
  const least = transposed ? 2 : 1;
  if (shape.length < least) {
    const expected = `of rank ${least} or more${transposed ? ', to be transposed' : ''}`;
    throw argumentError('INVALID_SHAPE', 'matmul', `the shape of ${name}`, expected, shape);
  }
  if (shape.length === 1) return { batch: [], outer: [], inner: shape[0] };
  const [first, second] = [shape[shape.length - 2], shape[shape.length - 1]];
  const [outer, inner] = (name === 'a') !== transposed ? [first, second] : [second, first];
  return { batch: shape.slice(0, -2), outer: [outer], inner };
}

function productOf(left: Axes, right: Axes, count: number, transposeA: boolean, transposeB: boolean): Product {
  const [rows, columns, inner] = [sizeOf(left.outer), sizeOf(right.outer), left.inner];
  const a = { transposed: transposeA, shared: count !== 1 && sizeOf(left.batch) === 1 };
  const b = { transposed: transposeB, shared: count !== 1 && sizeOf(right.batch) === 1 };
  if (!b.shared || a.transposed) return { count, rows, columns, inner, a, b };
  // The left matrices lie one under another, so they are one tall matrix.
  return { count: 1, rows: count * rows, columns, inner, a, b: { ...b, shared: false } };
}

/**
 * The matrix product over the last two axes, by NumPy's rules: the other axes broadcast, and an operand of rank 1 is a
 * row on the left and a column on the right. Sums are f32, and are rounded once.
 */
export function matmul<
  D extends FloatDType,
  R extends D | 'f32' = D,
  A extends number = number,
  B extends number = number,
>(
  a: Tensor<D, A>,
  b: Tensor<NoInfer<D>, B>,
  options: MatmulOptions<R> = {},
): Tensor<NoInfer<R>, NoInfer<MatmulRank<A, B>>> {
  type Result = Tensor<R, MatmulRank<A, B>>;
  checkTensor('matmul', 'a', a, { dtypes: FLOAT_DTYPES });
  const { context } = a;
  checkTensor('matmul', 'b', b, { dtypes: [a.dtype], context });
  checkOptions('matmul', options, OPTIONS);
  const { transposeA = false, transposeB = false, dtype = a.dtype, variant, out } = options;
  checkBoolean('matmul', 'transposeA', transposeA);
  checkBoolean('matmul', 'transposeB', transposeB);
  checkDType('matmul', 'dtype', dtype, a.dtype === 'f32' ? ['f32'] : [a.dtype, 'f32']);

  const [left, right] = [axesOf('a', a, transposeA), axesOf('b', b, transposeB)];
  if (left.inner !== right.inner) {
    const describe = ({ shape }: Tensor, transposed: boolean): string =>
      `${formatShape(shape)}${transposed ? ' transposed' : ''}`;
    const actual = `${left.inner} and ${right.inner}, in ${describe(a, transposeA)} and ${describe(b, transposeB)}`;
    throw new WgopsError('INVALID_SHAPE', 'matmul', `the inner lengths of a and b must be equal, got ${actual}`);
  }
  const batch = broadcastShapes('matmul', { 'the batch axes of a': left.batch, b: right.batch });
  const count = sizeOf(batch);
  const call = {
    dtype: a.dtype,
    variant,
    inputs: { a: a as Tensor, b: b as Tensor },
    outputs: { out: { shape: [...batch, ...left.outer, ...right.outer], dtype } },
    into: out === undefined ? undefined : { out },
    attributes: productOf(left, right, count, transposeA, transposeB),
  };
  // Kernels take an operand with the full batch, or with one matrix. One that is partly broadcast is expanded.
  const isPartlyBroadcast = (axes: Axes): boolean => sizeOf(axes.batch) !== 1 && sizeOf(axes.batch) !== count;
  if (!isPartlyBroadcast(left) && !isPartlyBroadcast(right)) return matmulOperator.run(context, call).out as Result;
  matmulOperator.check(context, call);
  const repeated = (x: Tensor): Shape => [...batch, ...x.shape.slice(-2)];
  if (isPartlyBroadcast(left)) checkFits('matmul', context, repeated(a), a.dtype);
  if (isPartlyBroadcast(right)) checkFits('matmul', context, repeated(b), b.dtype);
  const whole = (x: Tensor, axes: Axes): Tensor => (isPartlyBroadcast(axes) ? broadcastTo(x, repeated(x)) : x);
  return context.scope(() => {
    const inputs = { a: whole(a, left), b: whole(b, right) };
    return matmulOperator.run(context, { ...call, inputs }).out as Result;
  });
}
