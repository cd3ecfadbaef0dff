import { cast, type Shape, type Tensor } from '@wgops/core';
import { argumentError, checkInteger, formatShape, sizeOf } from '@wgops/core/internal';
import { checkTensor } from '@wgops/core/kernel';
import { select } from '../selection/numpy.js';
import { combineKeys } from './keys.js';

/** Ids that have been checked and sorted. Made by `prepareIds`. */
export class PreparedIds {
  /** The shape of the ids. */
  readonly shape: Shape;
  /** The length of each axis that they index. */
  readonly lengths: Shape;
  /** @internal */
  readonly tensors: { readonly keys: Tensor; readonly sorted?: Tensor; readonly order?: Tensor };
  /** @internal A copy of a lone array of ids. Their keys no longer show which were negative. */
  readonly original: Tensor | undefined;

  /** @internal */
  constructor(lengths: Shape, tensors: PreparedIds['tensors'], original?: Tensor) {
    this.shape = tensors.keys.shape;
    this.lengths = lengths;
    this.tensors = tensors;
    this.original = original;
  }

  /** Whether they, or their context, have been disposed. */
  get disposed(): boolean {
    return this.tensors.keys.disposed;
  }

  /** Frees them. The end of the scope that they were made in does the same. */
  dispose(): void {
    for (const tensor of Object.values(this.tensors)) tensor.dispose();
    this.original?.dispose();
  }

  /** The same as `dispose`, for `using`. */
  [Symbol.dispose](): void {
    this.dispose();
  }

  /** The shape and the lengths, as in `prepared ids [4] for lengths [3]`. */
  toString(): string {
    return `prepared ids ${formatShape(this.shape)} for lengths ${formatShape(this.lengths)}`;
  }
}

/**
 * Checks and sorts `ids` once, for any axis of `length`. Pass the result in their place: gradients and puts
 * then skip their sort. It holds a copy, so `ids` may be changed or disposed of.
 */
export function prepareIds(ids: Tensor<'i32'>, length: number): PreparedIds;
/** The same for several arrays, which broadcast together. The result is one index item that takes an axis for each. */
export function prepareIds(ids: readonly Tensor<'i32'>[], lengths: Shape): PreparedIds;
export function prepareIds(ids: Tensor<'i32'> | readonly Tensor<'i32'>[], length: number | Shape): PreparedIds {
  const name = 'prepareIds';
  const isLone = !Array.isArray(ids);
  const [arrays, lengths] = (isLone ? [[ids], [length]] : [ids, length]) as [Tensor[], Shape];
  if (arrays.length === 0) throw argumentError('INVALID_ARGUMENT', name, 'ids', 'at least one tensor', ids);
  if (!Array.isArray(lengths) || lengths.length !== arrays.length) {
    throw argumentError('INVALID_ARGUMENT', name, 'lengths', `one for each of the ${arrays.length} tensors`, length);
  }
  for (const [at, array] of arrays.entries()) {
    checkTensor(name, isLone ? 'ids' : `ids[${at}]`, array, { dtypes: ['i32'], context: arrays[0]?.context });
    checkInteger(name, isLone ? 'length' : `lengths[${at}]`, lengths[at], 0, 2 ** 31);
  }
  checkInteger(name, 'the product of the lengths', sizeOf(lengths), 0, 2 ** 31);
  const parts = arrays.map(({ shape }) => ({ shape }));
  // The selection is remembered, so it must not hold the caller's array.
  const own = Object.freeze([...lengths]);
  const tensors = combineKeys(name, select(name, own, parts), arrays, { sorts: true });
  return new PreparedIds(own, tensors, arrays.length === 1 ? cast(arrays[0], 'i32') : undefined);
}
