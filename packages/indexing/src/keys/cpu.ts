import type { Context, Tensor } from '@wgops/core';
import { offsetAt } from '@wgops/core/internal';
import { loadElements, raiseFault } from '@wgops/core/kernel';
import { countOf, NO_KEY, outOfRange, type Selection } from '../selection/selection.js';
import type { Lookup } from './lookup.js';

/** The key of each position, from `arrays`, which has the ids of each term. */
export function combineOnCpu(
  context: Context,
  { positions, terms }: Selection,
  arrays: readonly Tensor[],
): Uint32Array {
  const keys = Uint32Array.from({ length: countOf(positions) }, (_, position) => offsetAt(positions, position));
  for (const [term, { ids, axis, length, wraps, weight }] of terms.entries()) {
    const elements = loadElements(arrays[term]);
    for (let position = 0; position < keys.length; position++) {
      const id = elements[offsetAt(ids, position)];
      if (id < (wraps ? -length : 0) || id >= length) {
        const { code, detail } = outOfRange(id, axis, length);
        raiseFault(context, code, detail);
        keys[position] = NO_KEY;
      } else if (keys[position] !== NO_KEY) {
        keys[position] += (id < 0 ? id + length : id) * weight;
      }
    }
  }
  return keys;
}

/** The key of each position of a lookup. */
export function keysOnCpu(context: Context, selection: Selection, { ids, keys }: Lookup): Uint32Array {
  return keys ? (loadElements(keys) as Uint32Array) : combineOnCpu(context, selection, ids ? [ids] : []);
}

/** `keys`, with `NO_KEY` wherever a later position has the same key. */
export function keepLastOnCpu(keys: Uint32Array): Uint32Array {
  const positions = keys.map((_, position) => position).sort((a, b) => keys[a] - keys[b] || a - b);
  const last = keys.slice();
  for (let at = 1; at < positions.length; at++) {
    if (keys[positions[at]] === keys[positions[at - 1]]) last[positions[at - 1]] = NO_KEY;
  }
  return last;
}

/** Calls `visit` for each selected element that has a key, in order, with its place in the selection and in `x`. */
export function forEachSelected(
  { shape, start, outer, keyed, inner }: Selection,
  keys: Uint32Array,
  visit: (element: number, offset: number) => void,
): void {
  if (shape.includes(0)) return;
  const columns = Float64Array.from({ length: countOf(inner) }, (_, column) => offsetAt(inner, column));
  for (let block = 0, blocks = countOf(outer); block < blocks; block++) {
    const first = start + offsetAt(outer, block);
    for (let position = 0; position < keys.length; position++) {
      if (keys[position] === NO_KEY) continue;
      const element = (block * keys.length + position) * columns.length;
      const row = first + offsetAt(keyed, keys[position]);
      for (let at = 0; at < columns.length; at++) visit(element + at, row + columns[at]);
    }
  }
}
