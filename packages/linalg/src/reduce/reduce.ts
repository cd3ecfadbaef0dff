import { type DType, type FloatDType, reshape, type Tensor } from '@wgops/core';
import { argumentError, checkBoolean, checkOptions, NUMERIC_DTYPES, sizeOf } from '@wgops/core/internal';
import {
  checkTensor,
  type ElementwiseSignature,
  FLOAT_DTYPES,
  type OperatorCall,
  sumToOperator,
} from '@wgops/core/kernel';
import { checkAxes } from '../axes.js';
import { extremumOperator } from './extremum-operator.js';
import { meanOperator } from './mean-operator.js';

/** Options of {@link sum}, {@link mean}, {@link max} and {@link min}. */
export interface ReduceOptions<D extends DType = DType> {
  /** The axis or axes to reduce; all by default. Negative ones count from the end. */
  readonly axis?: number | readonly number[];
  /** Keeps those axes, with a length of 1, so that the result broadcasts against `x`. */
  readonly keepDims?: boolean;
  /** Takes the result in place of a new tensor. */
  readonly out?: Tensor<D>;
}

/** Runs a call whose result keeps the reduced axes, and has this many terms in each element. */
type Run = (call: OperatorCall<ElementwiseSignature<'x'>>, terms: number) => Tensor;

function reduce(caller: string, dtypes: readonly DType[], x: Tensor, options: ReduceOptions, run: Run): Tensor {
  checkTensor(caller, 'x', x, { dtypes });
  checkOptions(caller, options, ['axis', 'keepDims', 'out']);
  const { context, dtype } = x;
  const { axis = [...x.shape.keys()], keepDims = false, out } = options;
  checkBoolean(caller, 'keepDims', keepDims);
  const axes = checkAxes(caller, 'axis', Array.isArray(axis) ? axis : [axis], x.shape.length);
  const kept = x.shape.map((length, at) => (axes.includes(at) ? 1 : length));
  const shape = keepDims ? kept : x.shape.filter((_, at) => !axes.includes(at));
  if (out !== undefined) checkTensor(caller, 'out', out, { context, shape, dtypes: [dtype] });
  return context.scope(() => {
    const into = out && { out: reshape(out, kept) };
    const call = {
      caller,
      dtype,
      inputs: { x },
      outputs: { out: { shape: kept, dtype } },
      into,
      attributes: undefined,
    };
    const result = run(call, sizeOf(axes.map((at) => x.shape[at])));
    return out ?? reshape(result, shape);
  });
}

/**
 * The sums along some axes. Floats are added in f32, in a tree of fixed order, and rounded once. Integers wrap.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([1, 2, 3, 4, 5, 6], [2, 3]);
 * console.log(await sum(x).read()); // [21]
 * console.log(await sum(x, { axis: 1 }).read()); // [6, 15]
 * ```
 */
export function sum<D extends Exclude<DType, 'bool'>>(
  x: Tensor<D>,
  options: ReduceOptions<NoInfer<D>> = {},
): Tensor<D> {
  return reduce('sum', NUMERIC_DTYPES, x, options, (call) => sumToOperator.run(x.context, call).out) as Tensor<D>;
}

/**
 * The means along some axes. The sum stays in f32, so a mean of f16 cannot overflow. That of nothing is NaN.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([1, 2, 3, 4, 5, 6], [2, 3]);
 * console.log(await mean(x).read()); // [3.5]
 * console.log(await mean(x, { axis: 1 }).read()); // [2, 5]
 * ```
 */
export function mean<D extends FloatDType>(x: Tensor<D>, options: ReduceOptions<NoInfer<D>> = {}): Tensor<D> {
  const run: Run = (call, terms) => {
    const attributes = { terms, sums: true };
    return meanOperator.run(x.context, { ...call, attributes }).out;
  };
  return reduce('mean', FLOAT_DTYPES, x, options, run) as Tensor<D>;
}

function extremum(which: 'max' | 'min', x: Tensor, options: ReduceOptions): Tensor {
  return reduce(which, NUMERIC_DTYPES, x, options, (call, terms) => {
    if (terms > 0) return extremumOperator.run(x.context, { ...call, attributes: { which } }).out;
    throw argumentError('INVALID_SHAPE', which, 'the shape of x', 'one whose reduced axes are not empty', x.shape);
  });
}

/**
 * The greatest values along some axes, which must not be empty. A NaN propagates. Ties share a gradient equally.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([1, 2, 3, 4, 5, 6], [2, 3]);
 * console.log(await max(x).read()); // [6]
 * console.log(await max(x, { axis: 1 }).read()); // [3, 6]
 * ```
 */
export function max<D extends Exclude<DType, 'bool'>, R extends number, K extends boolean = false>(
  x: Tensor<D, R>,
  options: ReduceOptions<NoInfer<D>> & { readonly keepDims?: K } = {},
): Tensor<D, K extends true ? R : number> {
  return extremum('max', x, options) as Tensor<D, K extends true ? R : number>;
}

/**
 * The least values along some axes, which must not be empty. A NaN propagates. Ties share a gradient equally.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([1, 2, 3, 4, 5, 6], [2, 3]);
 * console.log(await min(x).read()); // [1]
 * console.log(await min(x, { axis: 1 }).read()); // [1, 4]
 * ```
 */
export function min<D extends Exclude<DType, 'bool'>, R extends number, K extends boolean = false>(
  x: Tensor<D, R>,
  options: ReduceOptions<NoInfer<D>> & { readonly keepDims?: K } = {},
): Tensor<D, K extends true ? R : number> {
  return extremum('min', x, options) as Tensor<D, K extends true ? R : number>;
}
