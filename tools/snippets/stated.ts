// The results that a snippet states in its comments, as in `await x.read(); // [1, 0.333]: any words`.
import { Tensor } from '@wgops/core';

const STARTS_WITH_VALUE = /^([[{'"]|-?\d|(true|false|NaN|-?Infinity)\b)/;

/** The values that a comment starts with, if it does. One that only seems to is an error, so that none goes unchecked. */
export function statedValues(comment: string): unknown[] | undefined {
  if (!STARTS_WITH_VALUE.test(comment)) return undefined;
  const parts = comment.split(': ');
  for (let count = 1; count <= parts.length; count++) {
    try {
      return new Function(`return [${parts.slice(0, count).join(': ')}]`)();
    } catch {
      // That colon was inside a value.
    }
  }
  throw new Error(`cannot read the stated result "${comment}"; put a colon between the values and any words`);
}

/** A value as a comment would state it: a tensor or a typed array is the list of its elements. */
export async function plain(value: unknown): Promise<unknown> {
  if (value instanceof Tensor) return plain(await value.read());
  if (Array.isArray(value) || ArrayBuffer.isView(value)) return Promise.all(Array.from(value as unknown[], plain));
  return value;
}

/** Whether `actual` is as stated. A fraction must be right to the digits that it shows, and an integer to f32's. */
export function agrees(actual: unknown, stated: unknown): boolean {
  if (typeof actual === 'number' && typeof stated === 'number' && Number.isFinite(stated)) {
    const [digits, exponent] = stated.toExponential().split('e');
    const lastPlace = Number(exponent) - (digits.split('.')[1]?.length ?? 0);
    return Math.abs(actual - stated) <= (Number.isInteger(stated) ? 1e-5 : 0.5 * 10 ** lastPlace);
  }
  if (typeof actual !== 'object' || typeof stated !== 'object' || !actual || !stated) return Object.is(actual, stated);
  const entries = Object.entries(stated);
  return (
    Object.keys(actual).length === entries.length &&
    entries.every(([key, value]) => agrees(Reflect.get(actual, key), value))
  );
}
