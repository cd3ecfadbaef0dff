import { WgopsError } from '@wgops/core';
import { describeValue } from '@wgops/core/kernel';
import { formatCount, LIMITS } from './limits.js';

/** The error for a bad input file. */
export function lineError(line: number, detail: string): WgopsError {
  return new WgopsError('INVALID_FORMAT', 'cp-balance', `line ${line}: ${detail}`);
}

/** `1,024` or `1.024`: a thousand in one country, and about one in the next. */
const AMBIGUOUS = /^[1-9]\d{0,2}[.,]\d{3}$/;
const GROUPED = /^[1-9]\d{0,2}([\s_'’.,])\d{3}(\1\d{3})*$/;
const DECIMAL = /^\+?\d+([.,]\d+)?(e\+?\d+)?$/i;

/** Whether `text` would read as one number with its thousands set apart. */
export const isGrouped = (text: string): boolean => GROUPED.test(text);

/** Throws if a list that sets its items apart with spaces or semicolons has one like `2,100`, which is one or two. */
export function checkItems(list: string, line: number): void {
  const items = list
    .split(/,?\s+|;/)
    .map((item) => item.replace(/^\[|\]$/g, ''))
    .filter(Boolean);
  const item = items.length > 1 && items.find((item) => item.includes(',') && isGrouped(item));
  if (!item) return;
  const fix = `write ${item.replaceAll(',', '')} if that is meant, or separate all lengths in the same way`;
  throw lineError(line, `"${item}" is ambiguous, since its comma may mark thousands or separate lengths; ${fix}`);
}

/** Why `value` is no document length, if it is none. */
export function faultOf(value: unknown): string | undefined {
  if (typeof value !== 'number' || !Number.isInteger(value)) return 'is not a whole number of tokens';
  if (value < 0) return 'is negative';
  return value > LIMITS.tokens ? `is past the limit of ${formatCount(LIMITS.tokens)} tokens` : undefined;
}

/**
 * Reads a length as people, spreadsheets and NumPy write it: `1024`, `1 024`, `1024.0` or `1.024e+03`.
 *
 * @param commaGroups - Whether the file's comma is known not to be a decimal comma.
 */
export function parseLength(text: string, line: number, commaGroups: boolean = false): number {
  if (text === '') throw lineError(line, 'the length is missing');
  if (AMBIGUOUS.test(text) && !(commaGroups && text.includes(','))) {
    const fix = `write ${text.replace(/\D/, '')} if that is meant`;
    throw lineError(line, `"${text}" is ambiguous, since its separator may mark thousands or decimals; ${fix}`);
  }
  const plain = isGrouped(text) ? text.replace(/\D/g, '') : text;
  const value = DECIMAL.test(plain.replace(/^-/, '')) ? Number(plain.replace(',', '.')) : Number.NaN;
  const fault = faultOf(value);
  if (fault) throw lineError(line, `${describeValue(text)} ${fault}`);
  return value;
}

/** Headers and JSON keys that say outright that they hold the lengths. */
const LENGTH_NAME =
  /^((doc|document|seq|sequence|token|n|num|number of) ?)?(len|length|size|token|token ?count)s?( (in )?tokens)?$/;

/** Names of numbers that are not lengths, even when there are no others. */
const INDEX_NAME = /(^|\s)(id|idx|index)$/;

/** `Doc_Length (tokens)` and `docLength` both as words in lower case. */
export function normalizeName(name: string): string {
  return name
    .replace(/(\p{Ll})(\p{Lu})/gu, '$1 $2')
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]+/gu, ' ')
    .trim();
}

/** Whether `name` is the `column` that the user asked for or, without one, a usual name for lengths. */
export function namesLengths(name: string, column: string | undefined): boolean {
  return column === undefined ? LENGTH_NAME.test(normalizeName(name)) : normalizeName(name) === normalizeName(column);
}

export const namesIndex = (name: string): boolean => INDEX_NAME.test(normalizeName(name));
