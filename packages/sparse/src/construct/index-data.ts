import { type Context, type Shape, Tensor, type TensorData, WgopsError } from '@wgops/core';
import { argumentError, checkList, checkShape } from '@wgops/core/internal';
import { checkTensor } from '@wgops/core/kernel';
import type { IndexError } from '../pattern/index-map.js';
import type { Indices } from '../pattern/pattern.js';

/** Indices for a constructor: an i32 tensor, an array or a typed array, or an array of those for the rows of a matrix. */
export type IndexData = Tensor<'i32'> | TensorData | readonly TensorData[];

/** Indices as they were given: on the device, or flat on the host, where they can be checked at once. */
export type GivenIndices =
  | { readonly shape: Shape; readonly tensor: Indices; readonly host?: undefined }
  | { readonly shape: Shape; readonly host: Int32Array };

const LONGEST = 2 ** 31 - 1;

const isList = (value: unknown): value is ArrayLike<unknown> =>
  Array.isArray(value) || (ArrayBuffer.isView(value) && 'length' in value);

function narrow(operator: string, argument: string, items: ArrayLike<unknown>): Int32Array {
  const narrowed = new Int32Array(items.length);
  for (let at = 0; at < items.length; at++) {
    const value = typeof items[at] === 'bigint' ? Number(items[at]) : items[at];
    if (typeof value !== 'number' || (value | 0) !== value) {
      throw argumentError('INVALID_ARGUMENT', operator, `${argument}[${at}]`, 'an integer that fits i32', items[at]);
    }
    narrowed[at] = value;
  }
  return narrowed;
}

/** Throws unless `data` is `IndexData` of integers that fit i32. */
export function readIndexData(operator: string, argument: string, data: unknown, context: Context): GivenIndices {
  if (data instanceof Tensor) {
    checkTensor(operator, argument, data, { context, dtypes: ['i32'] });
    return { shape: data.shape, tensor: data as Indices };
  }
  if (!isList(data)) throw argumentError('INVALID_ARGUMENT', operator, argument, 'an i32 tensor or an array', data);
  const isNested = isList(data[0]);
  const rows = (isNested ? data : [data]) as ArrayLike<unknown>[];
  const { length } = rows[0];
  const host = new Int32Array(rows.length * length);
  for (const [row, items] of rows.entries()) {
    const name = isNested ? `${argument}[${row}]` : argument;
    if (!isList(items) || items.length !== length) {
      throw argumentError('INVALID_SHAPE', operator, name, `an array of length ${length}, like the first`, items);
    }
    checkList(operator, name, items);
    host.set(items instanceof Int32Array ? items : narrow(operator, name, items), row * length);
  }
  return { shape: isNested ? [rows.length, length] : [length], host };
}

/** The indices on the device. Call it in a scope. */
export function onDevice(context: Context, given: GivenIndices): Indices {
  return given.host ? context.tensor(given.host, given.shape, 'i32') : given.tensor;
}

/** Throws unless `shape` is one whose coordinates fit i32. */
export function checkSparseShape(operator: string, shape: unknown): asserts shape is Shape {
  checkShape(operator, 'shape', shape);
  if (shape.every((length) => length <= LONGEST)) return;
  throw argumentError('TOO_LARGE', operator, 'each length of shape', `at most ${LONGEST}`, shape);
}

export function refuse(operator: string, { code, detail }: IndexError): never {
  throw new WgopsError(code, operator, detail);
}
