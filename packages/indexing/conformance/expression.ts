// An index expression as host data, and the public calls that it stands for.
import type { Context, Shape, Tensor } from '@wgops/core';
import type { Case, Trial } from '@wgops/testing';
import { type IndexItem, indexGet, indexPut, prepareIds, scatterAdd, takeAlongAxis } from '../src/index.js';

/** A case that knows how to make its own trial. */
export interface IndexingCase extends Case {
  trial(): Trial;
}

export interface HostArray {
  readonly data: readonly number[];
  readonly shape: Shape;
  readonly dtype: 'i32' | 'bool';
  /** The length to prepare the ids for, if they are to be. */
  readonly preparedFor?: number;
}

export interface Expression {
  /** The shape of `x`. */
  readonly source: Shape;
  readonly items: readonly (IndexItem | HostArray)[];
  /** With this, the one item is the ids of `takeAlongAxis`. */
  readonly along?: number;
}

/** An expression on a device. `put` is absent along an axis, where there is no such function. */
export interface Calls {
  get(x: Tensor): Tensor;
  put?(x: Tensor, values: Tensor): Tensor;
  add(x: Tensor, values: Tensor): Tensor;
}

export function callsOf(context: Context, { items, along: axis }: Expression): Calls {
  const index = items.map((item): IndexItem => {
    if (typeof item !== 'object' || item === null || !('data' in item)) return item;
    const tensor = context.tensor(item.data, item.shape, item.dtype) as Tensor<'i32'>;
    return item.preparedFor === undefined ? tensor : prepareIds(tensor, item.preparedFor);
  });
  if (axis !== undefined) {
    const ids = index[0] as Tensor<'i32'>;
    return { get: (x) => takeAlongAxis(x, ids, { axis }), add: (x, values) => scatterAdd(x, ids, values, { axis }) };
  }
  return {
    get: (x) => indexGet(x, index),
    put: (x, values) => indexPut(x, index, values),
    add: (x, values) => indexPut(x, index, values, { accumulate: true }),
  };
}
