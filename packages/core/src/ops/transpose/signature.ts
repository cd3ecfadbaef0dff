import { type Axis, axesOf, mergeAxes } from '../../kernel/strides.js';
import type { Tensor } from '../../tensor.js';

/** What the kernels of `transpose` take. */
export type TransposeSignature = {
  inputs: { x: Tensor };
  outputs: { out: Tensor };
  /** The axis of `x` that each of the result's is. */
  attributes: readonly number[];
};

/** The walk over `x` that visits its elements in the result's order. */
export function walkOf({ inputs: { x }, attributes: axes }: TransposeSignature): Axis[] {
  const own = axesOf(x.shape);
  return mergeAxes(axes.map((axis) => own[axis]));
}
