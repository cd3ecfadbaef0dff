// From columns to lengths. Where two readings are plausible, the error names both and the option that chooses.
import { describeValue } from '@wgops/core/internal';
import { sum } from '../chunks.js';
import { checkLimit, formatCount, LIMITS } from './limits.js';
import type { Cell, Column, Note, ReadOptions } from './table.js';
import { lineError, looksNumeric, namesLengths, numberOf, SAMPLE, wordsOf } from './table.js';

const INDEX = /(^| )(ids?|idx|index)$|^(unnamed 0)?$/;
const LIKE_LENGTH = /tok|len(gth)?s?\b|^sizes?$/;
const OFFSETS = /\bcu ?seq|\bcum|offset|indptr|boundar|^(start|end)s?$/;
const COUNTS = /^(n|freq|frequency|occurrences|(doc )?counts?|(n |num |number of )?(doc|document|seq|sample)s)$/;
const SUMMARY = /^((\S+ |sub-?)?totals?|sum|average|avg|mean|median|min|max|count)( tokens| length)?:?$/i;

const holdsOffsets = (name?: string): boolean => OFFSETS.test(wordsOf(name));

function parseLength({ text, line }: Cell): number {
  const value = numberOf(text);
  const refuse = (reason: string): Error => lineError(line, `${describeValue(text)} ${reason}`);
  if (text === '') throw lineError(line, 'the length is missing');
  if (/^[1-9]\d{0,2}[.,]\d{3}$/.test(text))
    throw refuse(`is ambiguous, as thousands or decimals; write ${value} if so`);
  if (/^0\d\d$/.test(text)) throw refuse('looks like part of a number; leave out thousands separators');
  if (!Number.isInteger(value)) throw refuse('is not a whole number of tokens');
  if (value < 0) throw refuse('is negative');
  if (value > LIMITS.tokens) throw refuse(`is past the limit of ${formatCount(LIMITS.tokens)} tokens`);
  return value;
}

/** A row that says "total" and is the sum of all others is certain. Other summaries are for the user to judge. */
function findTotals(columns: readonly Column[], { cells }: Column, skip: boolean): Cell[] {
  const labelled = (label: RegExp): Cell[] =>
    cells.filter((_, at) => columns.some((other) => label.test(other.cells[at]?.text)));
  const all = sum(cells.map(({ text }) => numberOf(text) || 0));
  const isSum = ({ text }: Cell): boolean => all > 0 && 2 * numberOf(text) === all;
  const total = labelled(/^(grand )?(total|sum)\b/i).find(isSum);
  if (total) return [total];
  // Among three rows, as in 512, 512, 1024, a sum is mostly chance.
  const ends = cells.length > 3 ? [cells[0], cells[cells.length - 1]] : labelled(/^$/);
  const doubtful = labelled(SUMMARY).concat(ends.findLast(isSum) ?? []);
  if (skip || doubtful.length === 0) return doubtful;
  const values = doubtful.slice(0, 8).map(({ text }) => describeValue(text));
  throw lineError(
    doubtful[0].line,
    `${values.join(', ')} may sum up other rows (--totals skip) or be a document (--totals keep)`,
  );
}

function chooseColumn(columns: readonly Column[], numeric: readonly Column[], column: string | undefined): Column {
  if (columns.length === 1 && (column ? column === 'all' : !columns[0].needsName)) return columns[0];
  const named = columns.filter(({ name }) => namesLengths(name, column));
  const alike = numeric.filter(({ name }) => LIKE_LENGTH.test(wordsOf(name)));
  let found = columns[0].needsName ? alike : numeric;
  if (column) found = named.length > 0 ? named : columns.filter((_, at) => column === `${at + 1}`);
  else if (named.length > 0) found = [...new Set([...named, ...alike.filter(({ name }) => !holdsOffsets(name))])];
  if (found.length === 1) return found[0];
  const names = (found.length > 1 ? found : columns).slice(0, 9).map((each) => each.name || columns.indexOf(each) + 1);
  const { name, cells } = columns[0];
  const fix = `choose with --column${name && cells.length > 1 ? '' : ', or read every value with --column all'}`;
  throw lineError(cells[0]?.line ?? 1, `cannot tell which of ${describeValue(names)} holds the lengths; ${fix}`);
}

export function readLengths(columns: readonly Column[], { column, as, totals }: ReadOptions, note: Note): number[] {
  const numeric = columns.filter(({ name = 'unnamed', cells }) => {
    const sample = cells.slice(0, SAMPLE);
    return !INDEX.test(wordsOf(name)) && 2 * sample.filter(({ text }) => looksNumeric(text)).length >= sample.length;
  });
  const chosen = chooseColumn(columns, numeric, column);
  const skipped = new Set(chosen.isList || totals === 'keep' ? [] : findTotals(columns, chosen, totals === 'skip'));
  for (const { line } of skipped) note('passed over a total', line);
  const read = ({ cells }: Column): number[] =>
    cells.filter((_, at) => !skipped.has(chosen.cells[at])).map(parseLength);
  const values = read(chosen);
  const steps = values.map((value, at) => value - (values[at - 1] ?? 0));
  const rises = steps.every((step) => step >= 0);
  const others = numeric.filter((each) => each !== chosen);
  const counts = others.find(({ name }) => COUNTS.test(wordsOf(name)));

  const label = `column ${describeValue(chosen.name || columns.indexOf(chosen) + 1)}`;
  const refuse = (reason: string): Error => lineError(chosen.cells[0]?.line ?? 1, `${label} ${reason}`);
  const orLengths = 'or one length for each document (--as lengths)';
  if (!as && counts) throw refuse(`may be a histogram with "${counts.name}" (--as histogram) ${orLengths}`);
  if (!as && (holdsOffsets(chosen.name) || (rises && values[0] === 0 && values.length > 2)))
    throw refuse(`may be running totals (--as offsets) ${orLengths}`);
  note(`read ${label} as ${as ?? 'lengths'}`);
  if (as === 'offsets' && !rises) throw refuse('falls, and offsets never do');
  if (as === 'offsets') return steps.slice(values[0] === 0 ? 1 : 0);
  if (as !== 'histogram') return values;
  if (!counts && others.length !== 1) throw refuse('needs a column "count" beside it');
  const repeats = read(counts ?? others[0]);
  checkLimit(sum(repeats), LIMITS.documents, 'documents');
  return values.flatMap((value, at) => Array(repeats[at]).fill(value));
}
