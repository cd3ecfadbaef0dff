import { describeValue } from '@wgops/core/kernel';
import { CsvError, parse } from 'csv-parse/sync';
import { range, sum } from '../chunks.js';
import { checkItems, isGrouped, lineError, namesIndex, namesLengths, parseLength } from './length.js';
import { checkLimit, LIMITS } from './limits.js';

/** A row that is not blank, without its trailing empty cells. */
interface Row {
  readonly line: number;
  readonly cells: readonly string[];
  /** The number of cells as written, empty ones included. */
  readonly width: number;
}

/** The lengths in a file, and the lines that were passed over as a title, a header or a total. */
export interface TableLengths {
  readonly lengths: number[];
  readonly skippedLines: number[];
}

/** How many rows are looked at to learn a file's form. */
const SAMPLE = 50;

/** Starts as a number does, and is neither a date nor a phrase. */
const NUMBER = /^(?!\d{4}-\d\d-\d\d)[-+−~≈<>']?[.,]?\p{Nd}(?!.*\s\p{L})|^[OIl]\d{2,}$|^\d+ [Tt]okens$/u;

/** What Python, R and spreadsheets write where they have no number. */
const NO_NUMBER = /^[-+]?(nan|inf(inity)?|null|none|#?n\/?a|#[a-z/0]+[!?])$/i;

/** Mistyped and missing numbers must count, or a bad first value would pass for a header. */
const looksNumeric = (cell: string = ''): boolean => NUMBER.test(cell) || NO_NUMBER.test(cell);

/** The line under a title, or under the header of a Markdown table. */
const isRule = ({ cells }: Row): boolean => cells.every((cell) => /^(:?[-=]{2,}:?)?$/.test(cell));

/** The first separator that at least half of the last lines with a number have. */
function findDelimiter(lines: readonly string[]): string | undefined {
  const sample = lines
    .filter((line) => /\d/.test(line))
    .slice(-SAMPLE)
    .map((line) => line.replace(/"[^"]*"/g, '_').trim());
  return ['\t', ';', ',', '|', ' '].find(
    (mark) => 2 * sample.filter((line) => line.includes(mark)).length >= sample.length,
  );
}

function splitRows(lines: readonly string[], delimiter: string | undefined): Row[] {
  const rows: Row[] = [];
  let lastLine = 0;
  const keep = (record: string[], line: number): null => {
    const cells = record.map((cell) => cell.trim()).filter((cell) => cell !== '' || delimiter !== ' ');
    const width = cells.length;
    while (cells.at(-1) === '') cells.pop();
    checkLimit(cells.length, LIMITS.documents, 'values on a line');
    if (cells.length > 0) rows.push({ line, cells, width });
    lastLine = line;
    return null;
  };
  // The parser takes seconds over a million lines, and only quotes need it.
  if (!lines.some((line) => line.includes('"'))) {
    for (const [at, line] of lines.entries()) keep(line.split(delimiter ?? '\t'), at + 1);
    return rows;
  }
  try {
    parse(lines.join('\n'), {
      delimiter: delimiter ?? '\t',
      record_delimiter: '\n',
      relax_column_count: true,
      relax_quotes: true,
      ltrim: delimiter !== ' ' && delimiter !== '\t',
      on_record: (record, context) => keep(record, context.lines),
    });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    throw lineError(lastLine + 1, error.code === 'CSV_QUOTE_NOT_CLOSED' ? 'a quote is never closed' : error.message);
  }
  return rows;
}

/** The columns in which most of the last rows have a number. */
function numericColumns(rows: readonly Row[]): number[] {
  const sample = rows.filter(({ cells }) => cells.some(looksNumeric)).slice(-SAMPLE);
  const width = Math.max(0, ...sample.map(({ cells }) => cells.length));
  return range(width).filter((at) => 2 * sample.filter(({ cells }) => looksNumeric(cells[at])).length >= sample.length);
}

/** Where the data begins: after a header that names the lengths, or else at the first row shaped like the rest. */
function findData(rows: readonly Row[], numeric: readonly number[], column: string | undefined): number {
  const isAllNumbers = ({ cells }: Row): boolean => cells.every((cell) => cell === '' || looksNumeric(cell));
  const isHeader = ({ cells }: Row): boolean =>
    cells.length > Math.min(numeric.at(-1) ?? 0, 1) &&
    !cells.some(looksNumeric) &&
    cells.some((cell) => namesLengths(cell, column));
  const first = rows.slice(0, SAMPLE).findIndex((row) => isAllNumbers(row) || isHeader(row));
  // Under a title that happens to name the lengths, there may still be a header.
  if (first >= 0 && isHeader(rows[first])) return rows[first + 1] && isHeader(rows[first + 1]) ? first + 2 : first + 1;
  const start = rows.findIndex((row) => isAllNumbers(row) || numeric.every((at) => looksNumeric(row.cells[at])));
  // Under a header, a row that ends in an empty cell is data with its value missing, and no second header.
  const width = rows[start]?.cells.length;
  const header = rows.findLastIndex((row, at) => at < start && !(row.width === width && row.cells.length < width));
  const isFullHeader = header >= 0 && rows[header].cells.length === width && !rows[header].cells.some(looksNumeric);
  return isFullHeader ? header + 1 : start;
}

function chooseColumn(header: Row | undefined, data: readonly Row[], column: string | undefined): number {
  const names = header?.cells ?? [];
  const line = (header ?? data[0]).line;
  const named = range(names.length).filter((at) => namesLengths(names[at], column));
  if (named.length === 1) return named[0];
  if (column !== undefined && named.length === 0) {
    if (/^[1-9]\d*$/.test(column)) return Number(column) - 1;
    throw lineError(
      line,
      `no column is named ${describeValue(column)}; the line has ${describeValue((header ?? data[0]).cells)}`,
    );
  }
  const candidates = named.length > 0 ? named : numericColumns(data).filter((at) => !namesIndex(names[at] ?? ''));
  if (candidates.length === 1) return candidates[0];
  if (candidates.length === 0) throw lineError(line, 'no column holds lengths; choose one with --column');
  const choices = candidates.slice(0, 8).map((at) => (names[at] ? describeValue(names[at]) : String(at + 1)));
  const fix = `choose one with --column${header ? '' : ', or read every value with --column all'}`;
  throw lineError(line, `columns ${choices.join(', ')} could each be the lengths; ${fix}`);
}

function readList(data: readonly Row[]): number[] {
  return data.flatMap(({ line, cells }) =>
    cells.map((cell) => {
      if (/^0\d\d$/.test(cell))
        throw lineError(line, `"${cell}" looks like part of a number; leave out thousands separators`);
      return parseLength(cell, line);
    }),
  );
}

function readColumn(
  header: Row | undefined,
  data: readonly Row[],
  at: number,
  delimiter: string | undefined,
): number[] {
  // A comma or a space inside a number splits it, and the piece would otherwise pass for the whole.
  const width = Math.max(
    header?.cells.length ?? data.reduce((least, row) => Math.min(least, row.cells.length), Infinity),
    at + 1,
  );
  return data.map(({ line, cells }) => {
    if (cells.length > width) {
      const fix = 'leave out thousands separators, or read every value with --column all';
      throw lineError(
        line,
        `there are ${cells.length} values where ${width} should be: ${describeValue(cells)}; ${fix}`,
      );
    }
    return parseLength(cells[at] ?? '', line, delimiter === ',');
  });
}

/** Takes off a last length that is the sum of the others, from a row that says it is a total. */
function dropTotal(lengths: number[], last: Row): boolean {
  if (!last.cells.some((cell) => /^((grand )?totals?|sum):?$/i.test(cell))) return false;
  const total = lengths.pop();
  if (total === sum(lengths)) return true;
  throw lineError(last.line, `this total is ${total}, but the lengths above it add up to ${sum(lengths)}`);
}

/**
 * Reads lengths from CSV or plain text: a list on one line, or one column of a table.
 *
 * @param column - A header, a position from 1, or `all`.
 */
export function readTable(text: string, column: string | undefined): TableLengths {
  const lines = text.split(/\r\n?|\n/, LIMITS.documents + 2 * SAMPLE);
  checkLimit(lines.length - SAMPLE, LIMITS.documents, 'lines');
  const delimiter = findDelimiter(lines);
  const allRows = splitRows(lines, delimiter);
  // Further down, dashes may stand for a missing value.
  const firstNumber = allRows.findIndex(({ cells }) => cells.some(looksNumeric));
  const rows = allRows.filter((row, at) => at > firstNumber || !isRule(row));
  if (rows.length === 0) return { lengths: [], skippedLines: [] };

  const numeric = numericColumns(rows);
  const start = numeric.length === 0 ? -1 : findData(rows, numeric, column);
  if (start < 0 || start === rows.length) {
    const { line, cells } = rows[rows.length - 1];
    throw lineError(line, `expected document lengths, but found ${describeValue(cells.join(delimiter))}`);
  }
  const above = rows[start - 1];
  const header = above && (above.cells.length > 1 || namesLengths(above.cells[0], column)) ? above : undefined;
  const repeatsHeader = ({ cells }: Row): boolean =>
    cells.length === above?.cells.length && cells.every((cell, at) => cell === above.cells[at]);
  const data = rows.slice(start).filter((row) => !repeatsHeader(row));
  const skippedLines = rows.slice(0, start).map(({ line }) => line);
  if (data.length === 0) return { lengths: [], skippedLines };

  const { cells } = data[0];
  const fitsHeader = header?.cells.length === cells.length && delimiter !== ' ';
  const isOneNumber = header !== undefined && isGrouped(cells.join(delimiter));
  const isList = data.length === 1 && column === undefined && !fitsHeader && !isOneNumber && looksNumeric(cells[0]);
  if (isList) checkItems(lines[data[0].line - 1], data[0].line);
  if (isList || column === 'all') return { lengths: readList(data), skippedLines };

  const lengths = readColumn(header, data, chooseColumn(header, data, column), delimiter);
  const last = data[data.length - 1];
  return { lengths, skippedLines: dropTotal(lengths, last) ? [...skippedLines, last.line] : skippedLines };
}
