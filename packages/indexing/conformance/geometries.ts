// Expressions that reach each path of the kernels, with what they select written out by coordinates.
import type { DType, Shape } from '@wgops/core';
import { DTYPES, sizeOf } from '@wgops/core/internal';
import { integers } from '@wgops/testing';
import { ellipsis, slice } from '../src/index.js';
import type { Expression, HostArray } from './expression.js';

export interface Geometry extends Expression {
  /** The shape of the selection. */
  readonly shape: Shape;
  /** The coordinates in `x`, which may be negative, of the selected element that has these. */
  at(...coordinates: number[]): number[];
  /** The shape of the values that are put, if they are broadcast. */
  readonly valuesShape?: Shape;
  /** For one that is there to try the sort, which the put and the get's gradient do. */
  readonly skipsAdd?: boolean;
  /** Only f32 by default. */
  readonly dtypes?: readonly DType[];
}

/** The offset in a tensor of shape `from` of each element of one of shape `to`. */
export function offsetsBy(from: Shape, to: Shape, at: Geometry['at']): number[] {
  return Array.from({ length: sizeOf(to) }, (_, element) => {
    const coordinates = to.map((length, axis) => Math.floor(element / sizeOf(to.slice(axis + 1))) % length);
    return at(...coordinates).reduce((offset, own, axis) => offset * from[axis] + ((own + from[axis]) % from[axis]), 0);
  });
}

/** The same for a broadcast. */
export function broadcastOffsets(from: Shape, to: Shape): number[] {
  return offsetsBy(from, to, (...coordinates) => coordinates.slice(to.length - from.length));
}

function idsOf(shape: Shape, length: number, seed = 1): HostArray {
  return { data: integers(sizeOf(shape), seed, -length, length - 1), shape, dtype: 'i32' };
}

/** `x[ids]` of a matrix. */
function rows(source: Shape, ids: HostArray, dtypes?: readonly DType[]): Geometry {
  return { source, items: [ids], shape: [ids.data.length, source[1]], at: (p, c) => [ids.data[p], c], dtypes };
}

const HALF: readonly DType[] = ['f32', 'f16'];
const [i, j, k] = [idsOf([3], 7, 2), idsOf([2, 1], 6, 3), idsOf([3, 5, 2], 4, 4)];
const [many, perBatch, spread] = [idsOf([70], 33), idsOf([3, 9, 1], 5), idsOf([4, 2], 3)];
const bits = Array.from({ length: 7 }, (_, seed) => idsOf([40], 2, seed));
const flags: HostArray = { data: integers(42, 5, 0, 1), shape: [6, 7], dtype: 'bool' };
const trues = [...flags.data.keys()].filter((at) => flags.data[at]);
const skewed = idsOf([2500], 9).data.map((id, at) => (at % 7 === 0 ? id : 3));

export const GEOMETRIES: Readonly<Record<string, Geometry>> = {
  'rows of whole 16 bytes': rows([37, 24], idsOf([50], 37), DTYPES),
  'rows of 6': rows([11, 6], idsOf([40], 11), HALF),
  'odd rows': rows([11, 7], idsOf([41], 11), HALF),
  'rows of 1, with keys of two digits': { ...rows([301, 1], idsOf([2500], 301)), skipsAdd: true },
  'one id in most positions': rows([9, 4], { data: skewed, shape: [2500], dtype: 'i32' }),
  'a few ids on a long axis': rows([70_000, 1], { data: [69_999, 5, -1, 0, 5], shape: [5], dtype: 'i32' }),
  'prepared ids': rows([37, 24], { ...idsOf([50], 37), preparedFor: 37 }),
  'no ids': rows([4, 8], idsOf([0], 4), HALF),
  'empty rows': rows([4, 0], idsOf([3], 4)),
  'broadcast values': { ...rows([11, 7], idsOf([41], 11), HALF), valuesShape: [1, 1, 7] },
  'rank 0': { source: [], items: [ellipsis], shape: [], at: () => [], dtypes: HALF },
  columns: { source: [5, 33], items: [slice(), many], shape: [5, 70], at: (r, p) => [r, many.data[p]], dtypes: HALF },
  'slices alone, backwards': {
    source: [9, 5, 8],
    items: [slice(null, null, -2), 3, null, slice(-2, 0, -1)],
    shape: [5, 1, 6],
    at: (a, _, c) => [8 - 2 * a, 3, 6 - c],
    dtypes: HALF,
  },
  'adjacent arrays': {
    source: [5, 6, 7, 8],
    items: [slice(), j, i],
    shape: [5, 2, 3, 8],
    at: (a, p, q, d) => [a, j.data[p], i.data[q], d],
  },
  'arrays with a slice between': {
    source: [5, 6, 3, 7],
    items: [slice(1), j, slice(), i],
    shape: [2, 3, 4, 3],
    at: (p, q, a, c) => [a + 1, j.data[p], c, i.data[q]],
  },
  'seven arrays': { source: bits.map(() => 2), items: bits, shape: [40], at: (p) => bits.map(({ data }) => data[p]) },
  'a bool matrix': {
    source: [2, 6, 7, 4],
    items: [slice(), flags],
    shape: [2, trues.length, 4],
    at: (a, p, d) => [a, Math.floor(trues[p] / 7), trues[p] % 7, d],
  },
  'along an axis': {
    source: [3, 4, 2],
    items: [k],
    along: 1,
    shape: [3, 5, 2],
    at: (a, p, c) => [a, k.data[(a * 5 + p) * 2 + c], c],
    dtypes: HALF,
  },
  'along an axis, by rows': {
    source: [3, 5, 8],
    items: [perBatch],
    along: -2,
    shape: [3, 9, 8],
    at: (a, p, c) => [a, perBatch.data[a * 9 + p], c],
  },
  'along an axis, with x broadcast': {
    source: [1, 3],
    items: [spread],
    along: 1,
    shape: [4, 2],
    at: (a, p) => [0, spread.data[a * 2 + p]],
  },
};
