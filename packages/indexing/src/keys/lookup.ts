// The signature that get, put and accumulate share.
import type { Shape, Tensor } from '@wgops/core';
import type { Operator } from '@wgops/core/kernel';
import type { Selection } from '../selection/selection.js';

/** The tensors from which an operator learns each position's key. An index without arrays has none. */
export type Lookup = {
  /** The caller's ids, for a selection with one term. The kernel checks and wraps them. */
  readonly ids?: Tensor;
  /** In place of `ids`, the u32 key of each position, or `NO_KEY`. */
  readonly keys?: Tensor;
  /** The keys in rising order, if they were prepared. */
  readonly sorted?: Tensor;
  /** The position that each of those came from. Equal keys keep their order. */
  readonly order?: Tensor;
};

/** What a gradient saves of a lookup. */
export const LOOKUP_INPUTS = ['ids', 'keys', 'sorted', 'order'] as const;

/** The attributes of a get, a put or an accumulate. */
export interface Indexing {
  /** The public function that errors name, also those of its gradients. */
  readonly caller: string;
  /** The elements of `x` that are read or written. */
  readonly selection: Selection;
  /** Whether the lookup is known to give no key twice. */
  readonly distinct: boolean;
  /** A key whose values an accumulate leaves out; it then has no `x`. A get only passes this on to its gradient. */
  readonly padding?: number;
}

/** The signature of `indexGetOperator`, `indexPutOperator` and `indexAddOperator`. */
export type IndexingSignature = {
  /** A get has no `values`. Otherwise they broadcast to the selection's shape, and either may be absent for zeros. */
  inputs: Lookup & { readonly x?: Tensor; readonly values?: Tensor };
  /** For a get the selected elements, and otherwise the new `x`. */
  outputs: { out: Tensor };
  /** What is selected. */
  attributes: Indexing;
};

/** One call of such an operator, whose result has `shape`. Its arguments passed their checks in the forward call. */
export function runForGradient(
  operator: Operator<IndexingSignature>,
  inputs: IndexingSignature['inputs'],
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
