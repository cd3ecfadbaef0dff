import fc from 'fast-check';
import { type Mask, masks } from '../src/index.js';

/** Whether a row sees a key; planes count batch items and heads, row-major. */
export type Predicate = (row: number, key: number, plane: number) => boolean;

/** A mask, with an account of it that shares no code with the package. */
export interface Described {
  mask: Mask;
  sees: Predicate;
}

const FORMATS = [
  [true, 1],
  [true, 2],
  [false, 2],
  [false, 4],
] as const;

/** Random records of any format, in runs as real masks have them, with empty intervals and values past the end. */
export function maskOfSize(batch: number, heads: number, rows: number, keys: number): fc.Arbitrary<Described> {
  const count = batch * heads * keys;
  const value = fc.oneof(fc.nat(rows + 2), fc.nat(rows + 2), fc.constantFrom(0, rows));
  return fc.tuple(fc.constantFrom(...FORMATS), fc.constantFrom(1, 3, 8)).chain(([[causal, width], run]) => {
    const length = Math.ceil(count / run);
    const record = fc.array(value, { minLength: width, maxLength: width });
    return fc.array(record, { minLength: length, maxLength: length }).map((runs) => {
      const records = Array.from({ length: count }, (_, index) => runs[Math.floor(index / run)]);
      const sees: Predicate = (i, j, plane) => {
        const x = records[plane * keys + j];
        if (causal) return j <= i + keys - rows && (width === 1 ? i < x[0] : i < x[0] || i >= x[1]);
        return width === 2 ? i < x[0] && i >= x[1] : (i < x[0] || i >= x[1]) && (i < x[2] || i >= x[3]);
      };
      const shape = [batch, heads, keys, width];
      return { mask: masks.fromRowIndices(records.flat(), shape, { causal, queryLength: rows }), sees };
    });
  });
}

/** One or two batch items, or heads. */
export const oneOrTwo: fc.Arbitrary<number> = fc.integer({ min: 1, max: 2 });

/** A small mask of any shape, empty ones included. */
export const anyMask: fc.Arbitrary<Described> = fc
  .tuple(oneOrTwo, oneOrTwo, fc.nat(20), fc.nat(20))
  .chain((size) => maskOfSize(...size));

/** The integers from 0 up to `length`. */
export const range = (length: number): number[] => Array.from({ length }, (_, index) => index);

/** `sees` at every element of a mask of this size: `[plane][row][key]`. */
export function tableOf(mask: Mask, sees: Predicate): boolean[][][] {
  return range(mask.batch * mask.heads).map((plane) =>
    range(mask.queryLength).map((row) => range(mask.keyLength).map((key) => sees(row, key, plane))),
  );
}

/** The batch item and head of a plane. */
export function planeOf(mask: Mask, plane: number): { batch: number; head: number } {
  return { batch: Math.floor(plane / mask.heads), head: plane % mask.heads };
}

/** What the mask itself says of every element. */
export function denseOf(mask: Mask): boolean[][][] {
  return tableOf(mask, (row, key, plane) => mask.isVisible(row, key, planeOf(mask, plane)));
}

/** Checks a property on the same inputs in every run. */
export function holds<T>(arbitrary: fc.Arbitrary<T>, check: (value: T) => void, numRuns: number = 150): void {
  fc.assert(fc.property(arbitrary, check), { seed: 2410, numRuns });
}

/** The error that `call` throws. */
export function thrownBy(call: () => unknown): unknown {
  try {
    call();
  } catch (error) {
    return error;
  }
  throw new Error('the call did not throw');
}
