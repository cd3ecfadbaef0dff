import { WgopsError } from '@wgops/core';
import { argumentError, checkInteger, checkList, sizeOf } from '@wgops/core/internal';

/** Integers in an array or a typed array. 64-bit arrays are accepted, since tokenizers and PyTorch produce them. */
export type IntegerList = ArrayLike<number> | BigInt64Array | BigUint64Array;

/** The most rows of a mask, and the most keys over all its planes: their canonical form takes 4 GiB. */
const MAX_LENGTH = 2 ** 28;

const MAX_INT32 = 2 ** 31 - 1;

/** Throws unless `value` is a count of tokens that a mask can hold. */
export function checkLength(operator: string, argument: string, value: unknown): asserts value is number {
  checkInteger(operator, argument, value, 0);
  if (value > MAX_LENGTH) {
    throw new WgopsError('TOO_LARGE', operator, `${argument} is ${value}, and the limit is ${MAX_LENGTH}`);
  }
}

/** Checks that `values` are token counts or positions, and gives them as plain numbers. */
export function readLengths(operator: string, argument: string, values: IntegerList): number[] {
  checkList(operator, argument, values);
  return Array.from<number | bigint, number>(values, (item, index) => {
    const value = typeof item === 'bigint' ? Number(item) : item;
    checkLength(operator, `${argument}[${index}]`, value);
    return value;
  });
}

/** Checks that `values` are row numbers, and copies them. Any row past the end means the same, so large ones saturate. */
export function readRows(operator: string, argument: string, values: IntegerList): Int32Array {
  const rows = new Int32Array(values.length);
  for (let index = 0; index < rows.length; index++) {
    const item = values[index];
    const row = typeof item === 'bigint' ? Number(item) : item;
    if (!Number.isInteger(row) || row < 0) {
      throw argumentError('INVALID_MASK', operator, `${argument}[${index}]`, 'an integer that is not negative', item);
    }
    rows[index] = Math.min(row, MAX_INT32);
  }
  return rows;
}

/** Runs of tokens, each from its start up to but not including its end. They ascend, and do not overlap. */
export type Spans = readonly (readonly [start: number, end: number])[];

export function checkSpans(operator: string, spans: Spans, length: number): void {
  checkList(operator, 'spans', spans);
  for (const [index, span] of spans.entries()) {
    if (!Array.isArray(span) || span.length !== 2) {
      throw argumentError('INVALID_ARGUMENT', operator, `spans[${index}]`, 'a pair [start, end]', span);
    }
    checkInteger(operator, `the start of spans[${index}]`, span[0], spans[index - 1]?.[1] ?? 0, length);
    checkInteger(operator, `the end of spans[${index}]`, span[1], span[0], length);
  }
}

/** Throws unless `data` has exactly the elements of `shape`. */
export function checkFills(
  operator: string,
  argument: string,
  data: { length: number },
  shape: readonly number[],
): void {
  checkList(operator, argument, data);
  const size = sizeOf(shape);
  if (data.length === size) return;
  throw argumentError(
    'INVALID_SHAPE',
    operator,
    `${argument}.length`,
    `${size}, to fill [${shape.join(', ')}]`,
    data.length,
  );
}

/** Checks the leading axes of a mask's shape, and its total size. */
export function checkPlanes(operator: string, batch: number, heads: number, keyLength: number): void {
  checkInteger(operator, 'the batch size', batch, 1);
  checkInteger(operator, 'the number of heads', heads, 1);
  checkLength(operator, 'the key length', keyLength);
  checkLength(operator, 'batch × heads × keys', batch * heads * Math.max(keyLength, 1));
}
