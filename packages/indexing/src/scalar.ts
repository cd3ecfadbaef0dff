import type { DType } from '@wgops/core';
import { argumentError, checkInteger, isFloat } from '@wgops/core/internal';

/** One element of dtype `D`, as JavaScript holds it. */
export type Scalar<D extends DType> = D extends 'bool' ? boolean : number;

/** Throws unless `dtype` can hold `value`. Floats round, but an integer is never wrapped or cut. */
export function checkScalar(caller: string, argument: string, value: unknown, dtype: DType): number {
  const type = dtype === 'bool' ? 'boolean' : 'number';
  if (typeof value !== type) throw argumentError('INVALID_ARGUMENT', caller, argument, `a ${type} for ${dtype}`, value);
  if (dtype === 'i32') checkInteger(caller, argument, value, -(2 ** 31), 2 ** 31 - 1);
  if (dtype === 'u32') checkInteger(caller, argument, value, 0, 2 ** 32 - 1);
  return isFloat(dtype) ? Math.fround(value as number) : Number(value);
}
