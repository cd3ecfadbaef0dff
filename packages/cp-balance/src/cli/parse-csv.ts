// CSV and plain text. Comments, titles and the header are found among the parsed rows, never in the text.
import { parse } from 'csv-parse/sync';
import { range } from '../chunks.js';
import { checkLimit, LIMITS } from './limits.js';
import type { Cell, Column, Note, ReadOptions } from './table.js';
import { GROUPED, lineError, looksNumeric, namesLengths, numberOf, SAMPLE } from './table.js';

/** `cells` stops at the last one that is filled; `width` counts them all. */
type Row = { line: number; lastLine: number; cells: string[]; width: number };

const COMMENT = /^(#+ |#+$|\/\/|```)/;
/** A comment after a number. */
const REMARK = /(?<=\d) +(# |\/\/).*/;
const isNumber = (cell: string = ''): boolean => !Number.isNaN(numberOf(cell.trim()));
const hasNumber = ({ cells }: Row): boolean => cells.some(looksNumeric);

/** The first `to` rows, or those before a quote that is never closed. */
function parseRows(text: string, delimiter: string, quote: boolean, to: number): Row[] {
  const options = { record_delimiter: '\n', relax_column_count: true, relax_quotes: true, ltrim: delimiter > ' ' };
  let lastLine = 0;
  return parse(text, { ...options, delimiter, quote, to, skip_records_with_error: true }).map((record) => {
    const line = lastLine + 1;
    lastLine += record.join().split('\n').length;
    const fields = delimiter === ' ' ? (record.join(' ').replace(REMARK, '').match(/\S+/g) ?? []) : record;
    const cells = fields.map((field) => field.trim().replace(REMARK, ''));
    return { line, lastLine, cells: cells.slice(0, cells.findLastIndex(Boolean) + 1), width: cells.length };
  });
}

/** Of the delimiters that set a number apart in half of the rows with a digit, the one that splits most rows. */
function findDelimiter(text: string, quote: boolean): string {
  let [best, most] = ['\t', 0];
  for (const delimiter of '\t;,| ') {
    const rows = parseRows(text, delimiter, quote, SAMPLE).filter(({ cells }) => !COMMENT.test(cells[0]));
    const split = rows.filter(({ width }) => width > 1);
    const digits = rows.filter(({ cells }) => /\d/.test(cells.join()));
    if (2 * split.filter(({ cells }) => cells.some(isNumber)).length < digits.length) continue;
    if (delimiter === ' ' && (most > 0 || digits.at(-1)?.width === 1)) continue;
    if (split.length > most * rows.length) [best, most] = [delimiter, split.length / rows.length];
  }
  return best;
}

function checkQuotes(rows: readonly Row[], lines: readonly string[], delimiter: string, quotes?: boolean): void {
  const end = rows.at(-1)?.lastLine ?? 0;
  if (lines.slice(end).some(Boolean)) throw lineError(end + 1, 'a quote is never closed; try --no-quotes');
  for (const { line, lastLine, cells, width } of quotes ? [] : rows) {
    // TSV is often unquoted. Elsewhere, a field keeps its opening quote if the closing one is misplaced.
    if (line === lastLine || (delimiter !== '\t' && !cells.some((cell) => cell[0] === '"'))) continue;
    const ends = [line, lastLine].map((at) => lines[at - 1].split(delimiter));
    if (ends.every((fields) => fields.length >= width && fields.some(isNumber)))
      throw lineError(line, `the lines up to ${lastLine} may be one row (--quotes) or a row each (--no-quotes)`);
  }
}

/** Below the header, `# Getting started,3100` is a row like the others, if they too start with text. */
function withoutComments(rows: readonly Row[], lines: readonly string[], note: Note): Row[] {
  // The line tells, since a field in quotes is never a comment.
  const isPlain = ({ line, cells }: Row): boolean => cells.length > 0 && !COMMENT.test(lines[line - 1].trimStart());
  const plain = rows.filter(isPlain);
  const numbers = plain.filter(hasNumber);
  const like = numbers.length > 0 ? numbers.findLast(({ cells }) => !isNumber(cells[0])) : plain.at(-1);
  return rows.filter((row) => {
    const { line, cells } = row;
    if (lines[line - 1] === '""' && line + 1 >= numbers[0]?.line) throw lineError(line, 'the length is missing');
    if (/^([-=:]{4,})?$/.test(cells.join(''))) return note('passed over a blank row', line);
    if (isPlain(row)) return true;
    const isData =
      like && cells.length <= like.width && hasNumber(row) && (line > plain[0].line || hasNumber(plain[0]));
    note(isData ? 'read a row that starts like a comment' : 'passed over a comment', line);
    return isData;
  });
}

/** The index of the first row of data: after a header that names the lengths, or else the first like the rest. */
function findData(rows: readonly Row[], numeric: readonly number[], column: string | undefined): number {
  const last = numeric.at(-1) ?? 0;
  const isNamed = ({ cells, width }: Row): boolean =>
    width > Math.min(last, 1) && !cells.some(looksNumeric) && cells.some((cell) => namesLengths(cell, column));
  const hasValue = ({ cells, width }: Row): boolean => width > last && numeric.some((at) => looksNumeric(cells[at]));
  const named = rows.slice(0, SAMPLE).findIndex((row) => isNamed(row) || row.cells.every(looksNumeric));
  // Under a title that happens to name the lengths, there may still be a header.
  if (named >= 0 && isNamed(rows[named])) return named + (rows.slice(named + 1, named + 2).some(isNamed) ? 2 : 1);
  const start = rows.findIndex((row) => hasValue(row) || row.cells.every(looksNumeric));
  // A header heads the rows as wide as the data, or else a bad first value would pass for one.
  const title = rows.findLastIndex(({ width }, at) => at < start && width <= last);
  const header = rows.findIndex(({ cells }, at) => last > 0 && at > title && at < start && cells.length > last);
  return header < 0 ? start : header + 1;
}

export function parseCsv(text: string, { column, quotes }: ReadOptions, note: Note): Column[] {
  const [delimiter, lines] = [findDelimiter(text, quotes ?? true), text.split('\n')];
  const all = parseRows(text, delimiter, quotes ?? true, LIMITS.documents + SAMPLE + 1);
  checkLimit(all.length - SAMPLE, LIMITS.documents, 'rows');
  checkQuotes(all, lines, delimiter, quotes);
  const rows = withoutComments(all, lines, note);
  const sample = rows.filter(hasNumber).slice(-SAMPLE);
  const widest = Math.max(0, ...sample.map(({ width }) => width));
  checkLimit(widest, LIMITS.documents, 'values on a line');
  const numeric = range(widest).filter(
    (at) => 2 * sample.filter(({ cells }) => looksNumeric(cells[at])).length >= sample.length,
  );

  const start = findData(rows, numeric, column);
  if (!rows[start] && rows[0]) throw lineError(rows[rows.length - 1].line, 'expected document lengths');
  const above = rows[start - 1]?.cells ?? [];
  const names = above.length > Math.min(numeric[0], 1) || namesLengths(above[0], column) ? above : [];
  const data = rows.filter(({ line, cells }, at) => {
    if (cells.join() === names.join()) return note('passed over the header', line);
    return at >= start || note('passed over a title', line);
  });

  const { line, cells: first } = data[0] ?? { cells: [] };
  const fitsHeader =
    names.length > 0 &&
    (GROUPED.test(first.join(delimiter)) || (names.length === first.length && !namesLengths(names.join(' '))));
  const isList = data.length === 1 && !column && !fitsHeader && /^\P{L}|[:=]/u.test(first[0]);
  const list = isList && delimiter > ' ' ? lines[line - 1] : '';
  const mixed = (list.includes(', ') ? /\b\d+( +\d+|,\d{3}\b)/ : /\b\d+ +\d+/).exec(list);
  if (mixed) throw lineError(line, `"${mixed[0]}" is ambiguous, as one length or two; separate all in one way`);
  const values = (): Cell[] => data.flatMap(({ line, cells }) => cells.map((text) => ({ text, line })));
  if (isList || column === 'all') return [{ name: names.join(' '), cells: values(), isList }];

  // A comma or a space inside a number splits it, and the piece would otherwise pass for the whole.
  const width = names.length || data.reduce((least, row) => Math.min(least, row.width), widest);
  const wide = data.find(({ cells }) => cells.length > width && !COMMENT.test(cells[width]));
  const fix = 'leave out thousands separators, or read every value with --column all';
  if (wide) throw lineError(wide.line, `there are ${wide.cells.length} values where ${width} should be; ${fix}`);
  const plain = (cell: string = ''): string =>
    delimiter === ',' && GROUPED.test(cell) ? cell.replaceAll(',', '') : cell;
  return range(width).map((at) => ({
    name: names[at],
    cells: data.map(({ line, cells }) => ({ line, text: plain(cells[at]) })),
  }));
}
