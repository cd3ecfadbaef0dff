// What the public functions that index have in common, once their index is checked.
import { reshape, type Shape, Tensor } from '@wgops/core';
import { argumentError, broadcastsTo, checkFits, formatShape, knownTrueCount } from '@wgops/core/internal';
import { checkTensor, type Operator, type OperatorCall } from '@wgops/core/kernel';
import { indexAddOperator } from './accumulate/operator.js';
import { combineKeys } from './keys/keys.js';
import type { IndexingSignature, Lookup } from './keys/lookup.js';
import { PreparedIds } from './keys/prepare.js';
import { truePositions } from './nonzero/nonzero.js';
import { checkScalar } from './scalar.js';
import type { Index } from './selection/index-of.js';
import { lengthsOf } from './selection/selection.js';

interface IndexedCall {
  readonly caller: string;
  readonly x: Tensor;
  readonly index: Index;
  /** The shape of the result. */
  readonly shape: Shape;
  readonly values?: Tensor | number;
  readonly padding?: number;
  readonly out?: Tensor;
}

/** Throws unless `values` can be written to what `index` selects of `x`. As in NumPy, it may have extra axes of 1. */
export function checkValues(caller: string, x: Tensor, { selection }: Index, values: unknown): Tensor | number {
  if (typeof values === 'number' || typeof values === 'boolean') return checkScalar(caller, 'values', values, x.dtype);
  checkTensor(caller, 'values', values, { dtypes: [x.dtype], context: x.context });
  const extra = Math.max(values.shape.length - selection.shape.length, 0);
  if (broadcastsTo(values.shape, new Array(extra).fill(1).concat(selection.shape))) return values;
  const expected = `one that broadcasts to the selected ${formatShape(selection.shape)}`;
  throw argumentError('INVALID_SHAPE', caller, 'the shape of values', expected, values.shape);
}

/** The lookup of an index, if it takes no work to make. */
function readyLookup({ arrays, selection }: Index): Lookup | undefined {
  if (arrays.length !== 1) return arrays.length === 0 ? {} : undefined;
  const [array] = arrays;
  if (array instanceof PreparedIds) return selection.terms[0].wraps ? array.tensors : undefined;
  return array.dtype === 'i32' ? { ids: array } : undefined;
}

function makeLookup(caller: string, { arrays, selection }: Index): Lookup {
  const [first] = arrays;
  if (first instanceof PreparedIds && !selection.terms[0].wraps) {
    // The same keys again, which carry the fault of a negative id to the result and to its gradient.
    return { ...first.tensors, ...combineKeys(caller, selection, [first.original as Tensor]) };
  }
  const ids = arrays.map((array) => {
    if (array instanceof PreparedIds) return array.tensors.keys;
    const mask = array as Tensor<'bool'>;
    return array.dtype === 'bool' ? truePositions(caller, mask, knownTrueCount(mask) as number) : array;
  });
  return ids.length === 1 ? { ids: ids[0] } : combineKeys(caller, selection, ids);
}

/** `values` as the operators take them: a tensor with no more axes than the selection. */
function makeValues({ x, index, values }: IndexedCall): Tensor | undefined {
  if (typeof values === 'number') return x.context.tensor([values], [], x.dtype);
  const extra = (values?.shape.length ?? 0) - index.selection.shape.length;
  return values && extra > 0 ? reshape(values, values.shape.slice(extra)) : values;
}

/** Throws if the result, or a tensor on the way to it, is too large for the device. */
function checkSizes(operator: Operator<IndexingSignature>, { caller, x, index, shape }: IndexedCall): void {
  const { context, dtype } = x;
  const { positions, shape: selected } = index.selection;
  checkFits(caller, context, shape, dtype);
  checkFits(caller, context, lengthsOf(positions), 'u32');
  // Sums take a value for each selected element.
  if (operator === indexAddOperator) checkFits(caller, context, selected, dtype);
}

/** Runs get, put or accumulate. If other work must come first, a bad call is refused before any of it is queued. */
export function runIndexed(operator: Operator<IndexingSignature>, request: IndexedCall): Tensor {
  const { caller, x, index, shape, values, padding, out } = request;
  const { context, dtype } = x;
  const { selection } = index;
  const callWith = (given: Tensor | undefined, lookup: Lookup): OperatorCall<IndexingSignature> => ({
    caller,
    dtype,
    inputs: { x, values: given, ...lookup },
    outputs: { out: { shape, dtype } },
    into: out === undefined ? undefined : { out },
    attributes: { caller, selection, distinct: selection.distinct, padding },
  });
  const lookup = readyLookup(index);
  const tensor = values instanceof Tensor ? values : undefined;
  const areValuesReady = tensor ? tensor.shape.length <= selection.shape.length : values === undefined;
  if (lookup && areValuesReady) return operator.run(context, callWith(tensor, lookup)).out;
  operator.check(context, callWith(tensor, {}));
  checkSizes(operator, request);
  return context.scope(
    () => operator.run(context, callWith(makeValues(request), lookup ?? makeLookup(caller, index))).out,
  );
}
