import type { Tensor } from '@wgops/core';
import { type Axis, axesOf, coalesce } from '@wgops/core/kernel';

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
  return coalesce(axes.map((axis) => own[axis]));
}
