import { argumentError } from '@wgops/core/internal';
import { adoptRecords, checkMask, type Mask, recordsOf } from '../mask.js';
import { checkPlanes } from './arguments.js';
import { tabulate } from './records.js';

/** The records of `mask` in a format at least as general as its own. */
function widen(mask: Mask, width: number): Int32Array {
  if (mask.shape[3] === width) return recordsOf(mask);
  if (width === 4) return mask.canonical();
  const starts = recordsOf(mask);
  return tabulate(
    starts.length,
    (key) => starts[key],
    () => mask.queryLength,
  );
}

function join(operator: string, items: readonly Mask[], axis: 'batch' | 'heads'): Mask {
  if (!Array.isArray(items) || items.length === 0) {
    throw argumentError('INVALID_ARGUMENT', operator, 'items', 'an array of one or more masks', items);
  }
  const first: Mask = items[0];
  for (const [index, item] of items.entries()) {
    checkMask(operator, `items[${index}]`, item);
    for (const field of ['queryLength', 'keyLength', axis === 'batch' ? 'heads' : 'batch'] as const) {
      if (item[field] === first[field]) continue;
      const expected = `${first[field]}, like that of items[0]`;
      throw argumentError('INVALID_SHAPE', operator, `items[${index}].${field}`, expected, item[field]);
    }
  }
  const joined = items.reduce((total, item) => total + item[axis], 0);
  const [batch, heads] = axis === 'batch' ? [joined, first.heads] : [first.batch, joined];
  checkPlanes(operator, batch, heads, first.keyLength);

  const mixed = items.some((item) => item.causal !== first.causal);
  const width = mixed ? 4 : items.reduce((widest, item) => Math.max(widest, item.shape[3]), 1);
  const records = new Int32Array(batch * heads * first.keyLength * width);
  // Joining heads interleaves the items: each gives one piece to every batch item.
  const pieces = axis === 'batch' ? 1 : batch;
  let offset = 0;
  for (const item of items) {
    const source = widen(item, width);
    const size = source.length / pieces;
    for (let piece = 0; piece < pieces; piece++) {
      records.set(source.subarray(piece * size, (piece + 1) * size), (piece * records.length) / pieces + offset);
    }
    offset += size;
  }
  return adoptRecords(records, [batch, heads, first.keyLength, width], first.causal && !mixed, first.queryLength);
}

/**
 * Joins masks of equal lengths along the batch axis. Their formats may differ; the result is causal if they all are.
 *
 * @example
 * ```ts
 * const mask = masks.batch([masks.causal(4), masks.full(4)]);
 * console.log(mask.shape.slice(0, 2)); // [2, 1]: batch items and heads
 * ```
 */
export function batch(items: readonly Mask[]): Mask {
  return join('masks.batch', items, 'batch');
}

/**
 * Joins masks of equal lengths along the head axis. Their formats may differ; the result is causal if they all are.
 *
 * @example
 * ```ts
 * const mask = masks.perHead([masks.causal(4), masks.full(4)]);
 * console.log(mask.shape.slice(0, 2)); // [1, 2]: batch items and heads
 * ```
 */
export function perHead(items: readonly Mask[]): Mask {
  return join('masks.perHead', items, 'heads');
}
