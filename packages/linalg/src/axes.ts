import { argumentError, checkAxis } from '@wgops/core/internal';

/** Throws unless `axes` are distinct axes of a tensor of this rank. Gives each counted from the front. */
export function checkAxes(operator: string, argument: string, axes: readonly number[], rank: number): number[] {
  const resolved = Array.from(axes, (axis) => checkAxis(operator, axis, rank, argument));
  if (new Set(resolved).size === resolved.length) return resolved;
  throw argumentError('INVALID_ARGUMENT', operator, argument, 'free of repeats', axes);
}
