import type { Context, DType, Tensor } from '@wgops/core';
import {
  argumentError,
  checkContext,
  checkDType,
  checkFits,
  checkOptions,
  isFloat,
  NUMERIC_DTYPES,
} from '@wgops/core/internal';
import { checkScalar } from '../scalar.js';

/** Options of `arange`. */
export interface ArangeOptions<D extends Exclude<DType, 'bool'> = Exclude<DType, 'bool'>> {
  /** The distance from each number to the next; 1 by default. It may be negative. */
  readonly step?: number;
  /** `'i32'` by default, for which the start and the step must be integers. */
  readonly dtype?: D;
}

/**
 * The numbers from 0 up to `stop`, which is left out.
 *
 * @example
 * ```ts
 * console.log(await arange(ctx, 4).read()); // [0, 1, 2, 3]
 * console.log(await arange(ctx, 2, 9, { step: 3 }).read()); // [2, 5, 8]
 * ```
 */
export function arange<D extends Exclude<DType, 'bool'> = 'i32'>(
  context: Context,
  stop: number,
  options?: ArangeOptions<D>,
): Tensor<NoInfer<D>, 1>;
/**
 * The numbers from `start` up to `stop`, which is left out. As in NumPy, there are `ceil((stop − start) / step)`, or
 * none. Each is worked out on the host in float64, and rounded once.
 */
export function arange<D extends Exclude<DType, 'bool'> = 'i32'>(
  context: Context,
  start: number,
  stop: number,
  options?: ArangeOptions<D>,
): Tensor<NoInfer<D>, 1>;
export function arange(context: Context, ...rest: unknown[]): Tensor {
  checkContext('arange', context);
  const hasStart = typeof rest[1] === 'number' || rest.length > 2;
  const [start, stop, options = {}] = (hasStart ? rest : [0, ...rest]) as [number, number, ArangeOptions?];
  checkOptions('arange', options, ['step', 'dtype']);
  const { step = 1, dtype = 'i32' } = options;
  checkDType('arange', 'dtype', dtype, NUMERIC_DTYPES);
  for (const [name, value] of Object.entries({ start, stop, step })) {
    if (!Number.isFinite(value)) throw argumentError('INVALID_ARGUMENT', 'arange', name, 'a finite number', value);
    if (name === 'stop' || isFloat(dtype) || Number.isInteger(value)) continue;
    throw argumentError('INVALID_ARGUMENT', 'arange', name, 'an integer, unless dtype is a float', value);
  }
  if (step === 0) throw argumentError('INVALID_ARGUMENT', 'arange', 'step', 'other than 0', step);
  const length = Math.max(Math.ceil((stop - start) / step), 0);
  checkFits('arange', context, [length], dtype);
  const values = new Float64Array(length).map((_, at) => start + at * step);
  if (length > 0) for (const end of [start, values[length - 1]]) checkScalar('arange', 'each number', end, dtype);
  return context.tensor(values, [length], dtype);
}
