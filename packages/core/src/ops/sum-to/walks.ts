import { type Axis, axesOf, coalesce } from '../../kernel/strides.js';
import type { Shape } from '../../shape.js';

/** Output element `i` is the sum, over each step `j` of `summed`, of the input at `kept(i) + summed(j)`. */
export interface SumWalks {
  readonly kept: Axis[];
  readonly summed: Axis[];
  /** The number of steps in `summed`. */
  readonly terms: number;
}

export function sumWalks(from: Shape, to: Shape): SumWalks {
  const isKept = (axis: Axis, at: number): boolean => axis.length === to[at - from.length + to.length];
  const axes = axesOf(from);
  const summed = axes.filter((axis, at) => !isKept(axis, at));
  const terms = summed.reduce((count, axis) => count * axis.length, 1);
  return { kept: coalesce(axes.filter(isKept)), summed: coalesce(summed), terms };
}
