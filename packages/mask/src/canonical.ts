/** What it takes to read raw records. */
export interface RecordLayout {
  /** Whether keys in a row's future are hidden too. */
  readonly causal: boolean;
  /** Values in a record: 1 or 2 if causal, else 2 or 4. */
  readonly width: number;
  /** Query rows. */
  readonly queryLength: number;
  /** Keys in one batch item and head. */
  readonly keyLength: number;
}

/** Whether `causal` and `width` name one of the four record formats. */
export function isRecordFormat(causal: boolean, width: number): boolean {
  return width === 2 || width === (causal ? 1 : 4);
}

/**
 * Turns records, none negative, into `start0, end0, start1, end1` for each key: the two intervals of hidden rows,
 * clamped to the query length. An empty interval becomes `(queryLength, 0)`, which a minimum of starts and a maximum
 * of ends both ignore.
 *
 * Fills all of `out`, starting from record `first`, so that a long mask can stream through a small buffer.
 */
export function canonicalize(
  records: Int32Array,
  { causal, width, queryLength, keyLength }: RecordLayout,
  out: Int32Array = new Int32Array((records.length / width) * 4),
  first: number = 0,
): Int32Array {
  const firstIsBounded = width === (causal ? 2 : 4);
  let key = first % Math.max(keyLength, 1);
  for (let to = 0, from = first * width; to < out.length; to += 4, from += width) {
    const start0 = records[from];
    const end0 = firstIsBounded ? Math.min(records[from + 1], queryLength) : queryLength;
    const start1 = width === 4 ? records[from + 2] : 0;
    const end1 = causal ? key + queryLength - keyLength : Math.min(records[from + width - 1], queryLength);
    out[to] = start0 < end0 ? start0 : queryLength;
    out[to + 1] = start0 < end0 ? end0 : 0;
    out[to + 2] = start1 < end1 ? start1 : queryLength;
    out[to + 3] = start1 < end1 ? end1 : 0;
    if (++key === keyLength) key = 0;
  }
  return out;
}

/** Calls `visit` with each of the up to three runs of `[0, length)` that lie outside two intervals, in order. */
export function forEachGap(
  length: number,
  start0: number,
  end0: number,
  start1: number,
  end1: number,
  visit: (start: number, end: number) => void,
): void {
  // An empty interval must start at `length`, as it does in the canonical form.
  const swap = start1 < start0;
  const earlyStart = swap ? start1 : start0;
  const earlyEnd = Math.max(swap ? end1 : end0, earlyStart);
  const lateStart = swap ? start0 : start1;
  const lateEnd = Math.max(swap ? end0 : end1, lateStart, earlyEnd);
  if (earlyStart > 0) visit(0, earlyStart);
  if (earlyEnd < lateStart) visit(earlyEnd, lateStart);
  if (lateEnd < length) visit(lateEnd, length);
}
