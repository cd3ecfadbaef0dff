import { argumentError } from '@wgops/core/kernel';

/** Throws unless `value` is true or false. */
export function checkFlag(caller: string, argument: string, value: unknown): void {
  if (typeof value !== 'boolean') throw argumentError('INVALID_ARGUMENT', caller, argument, 'a boolean', value);
}
