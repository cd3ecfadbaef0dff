// Checks a caller's index against a tensor. Nothing here queues work.
import { type Context, Tensor, WgopsError } from '@wgops/core';
import { argumentError, checkAxis, knownTrueCount } from '@wgops/core/internal';
import { checkTensor } from '@wgops/core/kernel';
import { ellipsis, Slice } from '../items.js';
import { PreparedIds } from '../keys/prepare.js';
import { selectAlongAxis } from './along-axis.js';
import { type ArrayPart, type Part, select, selectAt } from './numpy.js';
import type { Selection } from './selection.js';

/** An index that has been checked, as far as the host can. */
export interface Index {
  readonly selection: Selection;
  /** The item behind each of the selection's terms. */
  readonly arrays: readonly (Tensor | PreparedIds)[];
}

function isArray(item: unknown): item is Tensor | PreparedIds {
  return item instanceof Tensor || item instanceof PreparedIds;
}

function boolPart(caller: string, name: string, mask: Tensor<'bool'>): Part {
  const count = knownTrueCount(mask);
  if (count !== undefined) return { shape: [count], covers: mask.shape, isMask: true };
  const detail = `${name} is a ${mask} whose count of true values, and so the selection's shape, only the device knows`;
  throw new WgopsError('INVALID_ARGUMENT', caller, `${detail}; await nonzero for its coordinates, or use maskedFill`);
}

function idsPart(caller: string, name: string, ids: unknown, context: Context): ArrayPart {
  if (!(ids instanceof PreparedIds)) {
    checkTensor(caller, name, ids, { dtypes: ['i32'], context });
    return { shape: ids.shape };
  }
  if (ids.disposed)
    throw new WgopsError('DISPOSED', caller, `${name} must be live, got ${ids} that have been disposed`);
  if (ids.tensors.keys.context !== context) {
    const detail = `${name} must be in the same context as the other tensors, got ${ids} from another`;
    throw new WgopsError('CONTEXT_MISMATCH', caller, detail);
  }
  return { shape: ids.shape, covers: ids.lengths };
}

function partOf(caller: string, name: string, item: unknown, context: Context): Part {
  if (item === null || item === ellipsis || item instanceof Slice || Number.isSafeInteger(item)) return item as Part;
  if (!isArray(item)) {
    const expected = 'an integer, an i32 or bool tensor, a slice, ellipsis, null or prepared ids';
    throw argumentError('INVALID_ARGUMENT', caller, name, expected, item);
  }
  if (item instanceof Tensor) {
    checkTensor(caller, name, item, { dtypes: ['i32', 'bool'], context });
    if (item.dtype === 'bool') return boolPart(caller, name, item as Tensor<'bool'>);
  }
  return idsPart(caller, name, item, context);
}

/** `x[items]`. */
export function indexOfItems(caller: string, x: Tensor, items: unknown): Index {
  if (!Array.isArray(items)) throw argumentError('INVALID_ARGUMENT', caller, 'index', 'an array of items', items);
  const parts: Part[] = [];
  for (let at = 0; at < items.length; at++) parts.push(partOf(caller, `index[${at}]`, items[at], x.context));
  return { selection: select(caller, x.shape, parts), arrays: items.filter(isArray) };
}

/** `x[:, …, :, ids]`, with the ids at `axis`. */
export function indexAtAxis(caller: string, x: Tensor, ids: unknown, axis: unknown): Index {
  const at = checkAxis(caller, axis, x.shape.length);
  const selection = selectAt(caller, x.shape, at, idsPart(caller, 'ids', ids, x.context));
  return { selection, arrays: [ids as Tensor | PreparedIds] };
}

/** The rows of a table at `ids`, of which none may be negative. */
export function indexOfRows(caller: string, table: Tensor, ids: unknown): Index {
  const part = { ...idsPart(caller, 'ids', ids, table.context), wraps: false };
  if (part.covers && part.covers.length > 1) {
    throw argumentError('INVALID_SHAPE', caller, 'ids', 'prepared for one axis', ids);
  }
  return { selection: selectAt(caller, table.shape, 0, part), arrays: [ids as Tensor | PreparedIds] };
}

/** Each line of `x` along `axis`, at its own line of `ids`. */
export function indexAlongAxis(caller: string, x: Tensor, ids: unknown, axis: unknown): Index {
  const at = checkAxis(caller, axis, x.shape.length);
  checkTensor(caller, 'ids', ids, { dtypes: ['i32'], context: x.context });
  return { selection: selectAlongAxis(caller, x.shape, ids.shape, at), arrays: [ids] };
}
