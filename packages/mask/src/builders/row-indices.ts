import { WgopsError } from '@wgops/core';
import { argumentError, checkBoolean, checkOptions } from '@wgops/core/internal';
import { isRecordFormat } from '../canonical.js';
import { adoptRecords, type Mask, type MaskJson } from '../mask.js';
import { checkFills, checkLength, checkPlanes, type IntegerList, readRows } from './arguments.js';

/** How to read the records of `masks.fromRowIndices`. */
export interface RowIndexOptions {
  /** Whether the records are in a causal format; false by default. */
  readonly causal?: boolean;
  /** The number of query rows; the number of keys by default. */
  readonly queryLength?: number;
}

function readRecords(operator: string, data: IntegerList, shape: readonly number[], options: RowIndexOptions): Mask {
  if (!Array.isArray(shape) || shape.length !== 4) {
    throw argumentError('INVALID_SHAPE', operator, 'shape', '[batch, heads, keys, n]', shape);
  }
  const [batch, heads, keyLength, width] = shape;
  const { causal = false, queryLength = keyLength } = options;
  checkPlanes(operator, batch, heads, keyLength);
  checkLength(operator, 'queryLength', queryLength);
  checkBoolean(operator, 'causal', causal);
  if (!isRecordFormat(causal, width)) {
    const expected = `${causal ? '1 or 2' : '2 or 4'} when causal is ${causal}`;
    throw argumentError('INVALID_MASK', operator, 'the last axis of shape', expected, width);
  }
  checkFills(operator, 'data', data, shape);
  return adoptRecords(readRows(operator, 'data', data), [batch, heads, keyLength, width], causal, queryLength);
}

/**
 * A mask from raw records of shape `[batch, heads, keys, n]`, Paddle's `startend_row_indices`. With `x` the record of a
 * key, these rows do not see it:
 *
 * | causal | n | hidden rows |
 * |---|---|---|
 * | true | 1 | those before the key, and from `x0` on |
 * | true | 2 | those before the key, and `[x0, x1)` |
 * | false | 2 | from `x0` on, and before `x1` |
 * | false | 4 | `[x0, x1)` and `[x2, x3)` |
 *
 * @example
 * ```ts
 * const mask = masks.fromRowIndices([2, 2, 5, 5, 5], [1, 1, 5, 1], { causal: true });
 * console.log(mask.countVisible()); // 9
 * ```
 */
export function fromRowIndices(data: IntegerList, shape: readonly number[], options: RowIndexOptions = {}): Mask {
  checkOptions('masks.fromRowIndices', options, ['causal', 'queryLength']);
  return readRecords('masks.fromRowIndices', data, shape, options);
}

/**
 * Reads back a saved mask, from its JSON text or from the parsed value.
 *
 * @example
 * ```ts
 * const mask = masks.fromJSON(JSON.stringify(masks.causal(4)));
 * console.log(mask.countVisible()); // 10
 * ```
 */
export function fromJSON(json: string | MaskJson): Mask {
  const operator = 'masks.fromJSON';
  let saved: MaskJson;
  try {
    saved = typeof json === 'string' ? JSON.parse(json.replace(/^\uFEFF/, '')) : json;
  } catch (cause) {
    throw new WgopsError('INVALID_FORMAT', operator, `the text is not JSON: ${(cause as Error).message}`, { cause });
  }
  if (saved?.format !== 'wgops-mask') {
    throw argumentError('INVALID_FORMAT', operator, 'format', '"wgops-mask"', saved?.format);
  }
  if (saved.version !== 1) throw argumentError('INVALID_FORMAT', operator, 'version', '1', saved.version);
  // The defaults of fromRowIndices would quietly turn a damaged file into a different mask.
  for (const field of ['shape', 'causal', 'queryLength', 'rowIndices'] as const) {
    if (saved[field] === undefined) throw new WgopsError('INVALID_FORMAT', operator, `${field} is missing`);
  }
  return readRecords(operator, saved.rowIndices, saved.shape, saved);
}
