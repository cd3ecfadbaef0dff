// Checks of the arguments that several operators take.
import type { Shape } from '@wgops/core';
import { argumentError, checkAxis } from '@wgops/core/internal';
import { layoutOf, type RowLayout } from './rows/layout.js';

/** One axis, or several adjacent ones in rising order. Negative numbers count from the last. */
export type Axes = number | readonly number[];

/** The rows that an `axis` option selects. */
export interface Selection {
  readonly layout: RowLayout;
  /** The lengths of the selected axes. */
  readonly rowShape: Shape;
}

/** The number of axes that can be named. A tensor of rank 0 counts as having one. */
export function axisCount(shape: Shape): number {
  return Math.max(shape.length, 1);
}

export function selectRows(operator: string, shape: Shape, axis: Axes = -1): Selection {
  const axes = (Array.isArray(axis) ? [...axis] : [axis]).map((one) => checkAxis(operator, one, axisCount(shape)));
  const [start] = axes;
  if (axes.length === 0 || axes.some((one, at) => one !== start + at)) {
    throw argumentError('INVALID_ARGUMENT', operator, 'axis', 'one or more adjacent axes in rising order', axis);
  }
  const end = start + axes.length;
  return { layout: layoutOf(shape, start, end), rowShape: shape.slice(start, end) };
}

export function checkEps(operator: string, eps: unknown): void {
  if (typeof eps === 'number' && eps >= 0 && Number.isFinite(Math.fround(eps))) return;
  throw argumentError('INVALID_ARGUMENT', operator, 'eps', 'a finite number that is not negative', eps);
}
