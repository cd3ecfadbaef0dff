// Operators that give a new handle on the same storage. They have no kernels, so they work on every back end.
import { record } from '../autodiff/trace.js';
import { checkFits } from '../context.js';
import type { DType } from '../dtype.js';
import { argumentError } from '../errors.js';
import { checkShape, type Shape, sizeOf } from '../shape.js';
import { checkTensor, type Tensor } from '../tensor.js';

/**
 * `x` with another shape, without a copy. One length may be -1, and is then inferred.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([1, 2, 3, 4, 5, 6], [2, 3]);
 * console.log(reshape(x, [3, 2]).shape); // [3, 2]
 * ```
 */
export function reshape<D extends DType, const S extends Shape>(x: Tensor<D>, shape: S): Tensor<D, S['length']> {
  checkTensor('reshape', 'x', x);
  const free = Array.isArray(shape) ? shape.indexOf(-1) : -1;
  const known = free < 0 ? shape : shape.with(free, 1);
  checkShape('reshape', 'shape', known);
  const lengths = free < 0 ? known : known.with(free, Math.floor(x.size / sizeOf(known)));
  if (sizeOf(lengths) !== x.size) {
    throw argumentError('INVALID_SHAPE', 'reshape', 'shape', `one with the ${x.size} elements of ${x}`, shape);
  }
  if (x.size === 0) checkFits('reshape', x.context, lengths, x.dtype);
  const result = x.alias(lengths);
  const original = x.shape;
  record({
    name: 'reshape',
    inputs: [x],
    outputs: [result],
    saved: [],
    backward: ([cotangent]) => [reshape(cotangent as Tensor, original)],
  });
  return result as Tensor<D, S['length']>;
}

/**
 * `x` as a constant: the same elements, without a copy, through which no gradient flows.
 *
 * @example
 * ```ts
 * const loss = (x: Tensor<'f32'>) => sumTo(add(x, stopGradient(x)), []);
 * console.log(await grad(loss)(ctx.zeros([2])).read()); // [1, 1]
 * ```
 */
export function stopGradient<D extends DType, R extends number>(x: Tensor<D, R>): Tensor<D, R> {
  checkTensor('stopGradient', 'x', x);
  return x.alias();
}
