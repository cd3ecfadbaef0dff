import { checkInteger, checkList, checkOptions } from '@wgops/core/internal';
import { adoptRecords, type Mask } from '../mask.js';
import { checkLength, checkSpans, type IntegerList, readRows, type Spans } from './arguments.js';
import { squareMask, tabulate } from './records.js';

/** Options of the masks that need not be square. */
export interface QueryLengthOptions {
  /** The number of query rows; the number of keys by default. */
  readonly queryLength?: number;
}

/** The reach of `masks.globalWindow`. */
export interface GlobalWindow {
  /** How many leading tokens see, and are seen by, every token. */
  readonly global: number;
  /** How many earlier keys a row sees. */
  readonly left: number;
  /** How many later keys a row sees. */
  readonly right: number;
}

function queryLengthOf(operator: string, length: number, options: QueryLengthOptions): number {
  checkLength(operator, 'length', length);
  checkOptions(operator, options, ['queryLength']);
  const { queryLength = length } = options;
  checkLength(operator, 'queryLength', queryLength);
  return queryLength;
}

/**
 * Every row sees all `length` keys.
 *
 * @example
 * ```ts
 * const mask = masks.full(4);
 * console.log(mask.countVisible()); // 16
 * ```
 */
export function full(length: number, options: QueryLengthOptions = {}): Mask {
  const rows = queryLengthOf('masks.full', length, options);
  const records = tabulate(
    length,
    () => rows,
    () => 0,
  );
  return adoptRecords(records, [1, 1, length, 2], false, rows);
}

/**
 * Each row sees its own key and the earlier ones. With fewer rows than keys, the rows are the last tokens.
 *
 * @example
 * ```ts
 * const mask = masks.causal(4);
 * console.log(mask.countVisible()); // 10
 * ```
 */
export function causal(length: number, options: QueryLengthOptions = {}): Mask {
  const rows = queryLengthOf('masks.causal', length, options);
  return adoptRecords(new Int32Array(length).fill(rows), [1, 1, length, 1], true, rows);
}

/**
 * Each row sees the `window` keys that end with its own.
 *
 * @example
 * ```ts
 * const mask = masks.slidingWindow(4, 2);
 * console.log(mask.countVisible()); // 7
 * ```
 */
export function slidingWindow(length: number, window: number): Mask {
  checkLength('masks.slidingWindow', 'length', length);
  checkInteger('masks.slidingWindow', 'window', window, 1);
  const records = tabulate(length, (key) => Math.min(key + window, length));
  return squareMask(records, 1, true);
}

/**
 * A window to both sides of each row, plus leading global tokens, as in Longformer.
 *
 * @example
 * ```ts
 * const mask = masks.globalWindow(4, { global: 1, left: 0, right: 0 });
 * console.log(mask.countVisible()); // 10
 * ```
 */
export function globalWindow(length: number, reach: GlobalWindow): Mask {
  const operator = 'masks.globalWindow';
  const names = ['global', 'left', 'right'] as const;
  checkLength(operator, 'length', length);
  checkOptions(operator, reach, names);
  for (const name of names) checkInteger(operator, name, reach[name], 0);
  const { global, left, right } = reach;
  const records = tabulate(
    length,
    (key) => (key < global ? length : Math.min(key + left + 1, length)),
    () => length,
    (key) => (key - right > global ? global : 0),
    (key) => (key - right > global ? key - right : 0),
  );
  return squareMask(records, 4, false);
}

/**
 * Every row sees the first `prefix` keys, and the rest causally.
 *
 * @example
 * ```ts
 * const mask = masks.prefixLmCausal(4, 2);
 * console.log(mask.countVisible()); // 11
 * ```
 */
export function prefixLmCausal(length: number, prefix: number): Mask {
  checkLength('masks.prefixLmCausal', 'length', length);
  checkInteger('masks.prefixLmCausal', 'prefix', prefix, 0, length);
  const records = tabulate(
    length,
    () => length,
    (key) => (key < prefix ? 0 : key),
  );
  return squareMask(records, 2, false);
}

/**
 * Causal, except that tokens within one of the `spans` do not see each other or themselves. Spans must ascend.
 *
 * @example
 * ```ts
 * const mask = masks.qkSparse(4, [[1, 3]]);
 * console.log(mask.countVisible()); // 7
 * ```
 */
export function qkSparse(length: number, spans: Spans): Mask {
  const operator = 'masks.qkSparse';
  checkLength(operator, 'length', length);
  checkSpans(operator, spans, length);
  const records = new Int32Array(2 * length).fill(length);
  for (const [start, end] of spans) {
    for (let key = start; key < end; key++) {
      records[2 * key] = key;
      records[2 * key + 1] = end;
    }
  }
  return squareMask(records, 2, true);
}

/**
 * Causal, with a cache that evicts: key `j` is seen from its own row up to, but not by, row `evictedAt[j]`.
 *
 * @example
 * ```ts
 * const mask = masks.eviction([2, 4, 4, 4]);
 * console.log(mask.countVisible()); // 8
 * ```
 */
export function eviction(evictedAt: IntegerList): Mask {
  checkList('masks.eviction', 'evictedAt', evictedAt);
  checkLength('masks.eviction', 'evictedAt.length', evictedAt.length);
  return squareMask(readRows('masks.eviction', 'evictedAt', evictedAt), 1, true);
}
