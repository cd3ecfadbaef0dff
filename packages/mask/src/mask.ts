import { argumentError, checkInteger, checkOptions } from '@wgops/core/internal';
import { canonicalize, forEachGap, type RecordLayout } from './canonical.js';

/** The shape of a mask's records. */
export type MaskShape = readonly [batch: number, heads: number, keyLength: number, width: number];

/** Selects one batch item and head of a mask. */
export interface MaskPlane {
  /** The batch item; 0 by default. */
  readonly batch?: number;
  /** The mask head; 0 by default. */
  readonly head?: number;
}

/** A mask as it is saved. `masks.fromJSON` reads it back. */
export interface MaskJson {
  /** Tells a mask from other JSON. */
  format: 'wgops-mask';
  /** The version of this layout. */
  version: 1;
  /** The shape of `rowIndices`. */
  shape: MaskShape;
  /** Whether keys in a row's future are hidden too. */
  causal: boolean;
  /** The number of query rows. */
  queryLength: number;
  /** The records, row-major. */
  rowIndices: number[];
}

/** Wraps records that are already checked, without copying them. The caller must not touch them again. */
export let adoptRecords: (records: Int32Array, shape: MaskShape, causal: boolean, queryLength: number) => Mask;

/** A mask's own records, without a copy. The caller must not change them. */
export let recordsOf: (mask: Mask) => Int32Array;

/** Writes the canonical form of the records from `first` on into `out`, until it is full. */
export let readCanonical: (mask: Mask, first: number, out: Int32Array) => Int32Array;

const FROM_BUILDER = Symbol('builder');

/** Keys canonicalised at a time when streaming: 16 KiB, which stays in the first-level cache. */
const BLOCK_KEYS = 1024;

/** Which query rows may see which keys, in memory linear in the number of keys. Immutable; made by `masks`. */
export class Mask {
  /** The number of batch items. A mask with one applies to any batch. */
  readonly batch: number;
  /** The number of mask heads. A mask with one applies to every head. */
  readonly heads: number;
  /** The number of query rows. */
  readonly queryLength: number;
  /** The number of keys. */
  readonly keyLength: number;
  /** Whether the records are in a causal format, which hides each row's future without storing it. */
  readonly causal: boolean;
  /** The shape of {@link Mask.rowIndices}. */
  readonly shape: MaskShape;

  readonly #records: Int32Array;
  readonly #layout: RecordLayout;

  static {
    adoptRecords = (records, shape, causal, queryLength) => new Mask(FROM_BUILDER, records, shape, causal, queryLength);
    recordsOf = (mask) => mask.#records;
    readCanonical = (mask, first, out) => canonicalize(mask.#records, mask.#layout, out, first);
  }

  private constructor(token: symbol, records: Int32Array, shape: MaskShape, causal: boolean, queryLength: number) {
    if (token !== FROM_BUILDER) {
      throw argumentError('INVALID_ARGUMENT', 'Mask', 'a mask', 'made by one of the builders in `masks`', 'new Mask');
    }
    this.shape = Object.freeze([...shape]);
    [this.batch, this.heads, this.keyLength] = shape;
    this.queryLength = queryLength;
    this.causal = causal;
    this.#records = records;
    this.#layout = { causal, width: shape[3], queryLength, keyLength: this.keyLength };
    Object.freeze(this);
  }

  /** A copy of the records, which Paddle calls `startend_row_indices`. */
  rowIndices(): Int32Array {
    return this.#records.slice();
  }

  /**
   * The hidden rows of each key as `start0, end0, start1, end1`, in a new array of shape `[batch, heads, keyLength, 4]`.
   * Causality is included, values are at most `queryLength`, and an empty interval is `(queryLength, 0)`.
   */
  canonical(): Int32Array {
    return canonicalize(this.#records, this.#layout);
  }

  /** Whether query `row` may see `key`. */
  isVisible(row: number, key: number, plane: MaskPlane = {}): boolean {
    const first = planeIndex('Mask.isVisible', this, plane) * this.keyLength;
    checkInteger('Mask.isVisible', 'row', row, 0, this.queryLength - 1);
    checkInteger('Mask.isVisible', 'key', key, 0, this.keyLength - 1);
    const [start0, end0, start1, end1] = readCanonical(this, first + key, new Int32Array(4));
    return !(start0 <= row && row < end0) && !(start1 <= row && row < end1);
  }

  /** Calls `visit` for each run of rows `[start, end)` that sees a key: up to three a key, in ascending order. */
  forEachVisibleRun(visit: (key: number, start: number, end: number) => void, plane: MaskPlane = {}): void {
    if (typeof visit !== 'function') {
      throw argumentError('INVALID_ARGUMENT', 'Mask.forEachVisibleRun', 'visit', 'a function', visit);
    }
    const first = planeIndex('Mask.forEachVisibleRun', this, plane) * this.keyLength;
    const buffer = new Int32Array(4 * Math.min(BLOCK_KEYS, this.keyLength));
    let key = 0;
    const visitKey = (start: number, end: number): void => visit(key, start, end);
    while (key < this.keyLength) {
      const block = readCanonical(this, first + key, buffer.subarray(0, 4 * (this.keyLength - key)));
      for (let at = 0; at < block.length; at += 4, key++) {
        forEachGap(this.queryLength, block[at], block[at + 1], block[at + 2], block[at + 3], visitKey);
      }
    }
  }

  /** The number of visible elements, over all batch items and heads. */
  countVisible(): number {
    let count = 0;
    const add = (_key: number, start: number, end: number): void => {
      count += end - start;
    };
    for (let batch = 0; batch < this.batch; batch++) {
      for (let head = 0; head < this.heads; head++) this.forEachVisibleRun(add, { batch, head });
    }
    return count;
  }

  /** The saved form, which `JSON.stringify` uses. */
  toJSON(): MaskJson {
    const { shape, causal, queryLength } = this;
    return { format: 'wgops-mask', version: 1, shape, causal, queryLength, rowIndices: Array.from(this.#records) };
  }
}

/** Throws unless `value` is a `Mask`. */
export function checkMask(operator: string, argument: string, value: unknown): asserts value is Mask {
  if (!(value instanceof Mask)) throw argumentError('INVALID_ARGUMENT', operator, argument, 'a Mask', value);
}

/** Checks `plane` and gives its row-major index among the mask's batch items and heads. */
export function planeIndex(operator: string, mask: Mask, plane: MaskPlane): number {
  checkOptions(operator, plane, ['batch', 'head']);
  const { batch = 0, head = 0 } = plane;
  checkInteger(operator, 'batch', batch, 0, mask.batch - 1);
  checkInteger(operator, 'head', head, 0, mask.heads - 1);
  return batch * mask.heads + head;
}
