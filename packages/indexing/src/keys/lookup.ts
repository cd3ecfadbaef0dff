// The signature that get, put and accumulate share.
import type { Shape, Tensor } from '@wgops/core';
import type { Operator } from '@wgops/core/kernel';
import type { Selection } from '../selection/selection.js';

/** The tensors from which an operator learns each position's key. An index without arrays has none. */
export type Lookup = {
  /** The caller's ids, for a selection with one term. The kernel checks and wraps them. */
  readonly ids?: Tensor;
  /** In place of `ids`, the u32 key of each position. */
  readonly keys?: Tensor;
  /** If the keys have been sorted: their values in rising order, and the position that each came from. */
  readonly sorted?: Tensor;
  readonly order?: Tensor;
};

/** What a gradient saves of a lookup. */
export const LOOKUP_INPUTS = ['ids', 'keys', 'sorted', 'order'] as const;

export interface Indexing {
  /** The public function that errors name, also those of its gradients. */
  readonly caller: string;
  readonly selection: Selection;
  /** Whether the lookup is known to give no key twice. */
  readonly distinct: boolean;
  /** A row of `x` that accumulating into zeros leaves out, so that a get gives it no gradient. */
  readonly padding?: number;
}

export type Indexed = {
  /** An absent `x` or `values` stands for zeros. `values` broadcasts to the selection's shape. */
  inputs: Lookup & { readonly x?: Tensor; readonly values?: Tensor };
  outputs: { out: Tensor };
  attributes: Indexing;
};

/** One call of such an operator, whose result has `shape`. Its arguments passed their checks in the forward call. */
export function runForGradient(
  operator: Operator<Indexed>,
  inputs: Indexed['inputs'],
  attributes: Indexing,
  shape: Shape,
): Tensor {
  const { context, dtype } = (inputs.x ?? inputs.values) as Tensor;
  return operator.run(context, {
    caller: attributes.caller,
    dtype,
    inputs,
    outputs: { out: { shape, dtype } },
    attributes,
  }).out;
}
