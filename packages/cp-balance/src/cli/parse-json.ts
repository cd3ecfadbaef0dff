// JSON and JSON Lines, and arrays as NumPy and PyTorch print them.
import { type JSONVisitor, printParseErrorCode, visit } from 'jsonc-parser';
import { type Cell, type Column, lineError, namesLengths, SAMPLE, wordsOf } from './table.js';

/** A value with its key. A plain object would sort the keys of a pandas index, and so reorder the documents. */
interface Json extends Cell {
  readonly key: string;
  readonly items: Json[];
}

/** Far short of what would overflow the parser's stack. */
const MAX_DEPTH = 64;
const [OBJECT, ARRAY] = ['{…}', '[…]'];

function parseTree(text: string): Json {
  const open: Json[][] = [[]];
  let key = '';
  const add = (text: string, line: number, items: Json[] = []): Json[] => {
    open[open.length - 1].push({ key, text, line: line + 1, items });
    if (open.length > MAX_DEPTH + 1) throw lineError(line + 1, `the JSON is nested more than ${MAX_DEPTH} deep`);
    return items;
  };
  const visitor: JSONVisitor = {
    onObjectBegin: (_offset, _length, line) => void open.push(add(OBJECT, line)),
    onArrayBegin: (_offset, _length, line) => void open.push(add(ARRAY, line)),
    onLiteralValue: (value, _offset, _length, line) => add(String(value).trim(), line),
    onObjectProperty: (name) => {
      key = name;
    },
    onObjectEnd: () => open.pop(),
    onArrayEnd: () => open.pop(),
    onError: (code, _offset, _length, line) => {
      throw lineError(line + 1, `the JSON is malformed: ${wordsOf(printParseErrorCode(code))}`);
    },
  };
  visit(text, visitor, { allowTrailingComma: true });
  return open[0][0];
}

function recordColumns(records: readonly Json[]): Column[] {
  const fields = records.map(({ items }) => new Map(items.map((item) => [item.key, item])));
  const names = new Set(fields.slice(0, SAMPLE).flatMap((record) => [...record.keys()]));
  return [...names].map((name) => ({
    name,
    needsName: true,
    cells: records.map(({ line }, at) => fields[at].get(name) ?? { line, text: '' }),
  }));
}

function columnsOf(root: Json, column: string | undefined): Column[] {
  const { items, line } = root;
  if (root.text === ARRAY) return items[0]?.text === OBJECT ? recordColumns(items) : [{ cells: items, isList: true }];
  if (items.some(({ text }) => text === 'wgops-plan')) throw lineError(line, 'this is a saved plan, not its input');
  const isNamed = ({ key }: Json): boolean => namesLengths(key, column);
  const lists = items.filter(({ text }) => text === ARRAY);
  const wraps = (list: Json): boolean => list.items[0]?.text === OBJECT || /^(docs|documents|data)$/i.test(list.key);
  if (lists.length === 1 && wraps(lists[0]) && !isNamed(lists[0])) return columnsOf(lists[0], column);
  if (lists.length > 0)
    return lists.map(({ key, items }) => ({ name: key, cells: items, needsName: true, isList: true }));

  // pandas writes a Series as {index: value}, and a DataFrame as {column: {index: value}} or the other way round.
  // Keys other than row numbers may be the names of a record, or the lengths of a histogram.
  const isSeries = ({ items }: Json): boolean => items.every(({ key }) => Number(key) < items.length);
  if (items.some(({ text }) => text !== OBJECT))
    return isSeries(root) || column === 'all' ? [{ cells: items }] : recordColumns([root]);
  if (!items.some(isNamed) && items.some((item) => item.items.some(({ key }) => /\D/.test(key))))
    return recordColumns(items);
  return items.map((item) => ({ name: item.key, cells: item.items, needsName: !isSeries(item) }));
}

/** `[1 2]`, `array([1, 2], dtype=int32)` or `name = [1, 2]`: what precedes the bracket, the name, and the items. */
const PRINTED = /^(\s*(?:(\w+) *[:=] *)?(?:array\(|tensor\()?)\[([^"{[\]/]*)\](?:[^[\]]*\))?\s*$/;

function printedColumn([, before, name, list]: RegExpExecArray): Column {
  const first = before.split('\n').length;
  const delimiter = list.includes(',') ? ',' : /\s+/;
  const cells = list
    .replace(/np\.\w+\(([^()]*)\)/g, '$1')
    .split('\n')
    .flatMap((row, at) => {
      if (row.includes('...')) throw lineError(first + at, '"..." leaves lengths out; print the array\'s tolist()');
      const items = row.trim().replace(/^,|,$/g, '');
      return items ? items.split(delimiter).map((item) => ({ text: item.trim(), line: first + at })) : [];
    });
  return { name, cells, isList: true };
}

/** Gives nothing if `text` is in none of these forms. */
export function parseJson(text: string, column: string | undefined): Column[] | undefined {
  const printed = PRINTED.exec(text);
  if (printed) return [printedColumn(printed)];
  if (/^\s*(array\(|tensor\(|\[\[[ \d])/.test(text)) throw lineError(1, 'expected one array of one dimension');
  // A bracket that opens a title, like `[draft] lengths`, does not make a file JSON.
  if (!/^\s*(\{|\[(?!\p{L}[^\n,]*\]))/u.test(text)) return undefined;
  const lines = text.split('\n').map((line) => line.trim());
  const isLines =
    lines.filter(Boolean).length > 1 && lines.every((line) => !line || (line[0] === '{' && line.endsWith('}')));
  return columnsOf(parseTree(isLines ? `[${lines.map((line) => line && `${line},`).join('\n')}]` : text), column);
}
