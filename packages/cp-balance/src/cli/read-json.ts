import type { WgopsError } from '@wgops/core';
import { describeValue } from '@wgops/core/kernel';
import {
  findNodeAtLocation,
  type JSONPath,
  type ParseError,
  parse,
  parseTree,
  printParseErrorCode,
} from 'jsonc-parser';
import { faultOf, lineError, namesLengths, normalizeName } from './length.js';
import { checkLimit, LIMITS } from './limits.js';

/** Deeper than any file of lengths, and far short of what would overflow the parser's stack. */
const MAX_DEPTH = 64;

const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

const lineAt = (text: string, offset: number): number => text.slice(0, offset).split(/\r\n?|\n/).length;

/** JSON Lines as one array, with every value still on its line. */
function joinLines(text: string): string {
  const lines = text.split(/\r\n?|\n/);
  const filled = lines.map((line) => line.trim()).filter(Boolean);
  if (filled.length < 2 || !filled.every((line) => line.startsWith('{') && line.endsWith('}'))) return text;
  return `[${lines.map((line) => (line.trim() ? `${line},` : '')).join('\n')}]`;
}

function checkDepth(text: string): void {
  let depth = 0;
  for (const { 0: token, index } of text.matchAll(/"(?:[^"\\\n]|\\.)*"?|[[\]{}]/g)) {
    depth += Number('[{'.includes(token)) - Number(']}'.includes(token));
    if (depth > MAX_DEPTH) throw lineError(lineAt(text, index), 'the JSON is nested too deeply to hold lengths');
  }
}

/** Reads lengths from an array of numbers or of records, which may stand in an object, or from JSON Lines. */
export function readJson(source: string, column: string | undefined): number[] {
  const text = joinLines(source);
  checkDepth(text);
  const errors: ParseError[] = [];
  const root: unknown = parse(text, errors, { allowTrailingComma: true });
  if (errors.length > 0) {
    const fault = normalizeName(printParseErrorCode(errors[0].error));
    throw lineError(lineAt(text, errors[0].offset), `the JSON is malformed: ${fault}`);
  }

  // Only an error needs a line, so only an error pays for the syntax tree.
  const lineOf = (path: JSONPath): number => {
    const tree = parseTree(text);
    return lineAt(text, (tree && findNodeAtLocation(tree, path))?.offset ?? 0);
  };
  const errorAt = (path: JSONPath, detail: string): WgopsError => lineError(lineOf(path), detail);

  const lengthsKey = (object: Record<string, unknown>, path: JSONPath): string => {
    const keys = Object.keys(object);
    const named = keys.filter((key) => namesLengths(key, column));
    if (named.length === 1) return named[0];
    throw errorAt(path, `cannot tell which of ${describeValue(keys)} holds the lengths; choose one with --column`);
  };

  const lengthAt = (value: unknown, path: JSONPath): number => {
    if (isObject(value) && typeof path.at(-1) !== 'string') {
      const key = lengthsKey(value, path);
      return lengthAt(value[key], [...path, key]);
    }
    const length = typeof value === 'string' && /^\s*\d+\s*$/.test(value) ? Number(value) : value;
    const fault = faultOf(length);
    if (fault) throw errorAt(path, `${describeValue(value)} ${fault}`);
    return length as number;
  };

  const listAt = (list: unknown, path: JSONPath): number[] => {
    if (!Array.isArray(list)) return [lengthAt(list, path)];
    checkLimit(list.length, LIMITS.documents, 'documents');
    return list.map((item, index) => lengthAt(item, [...path, index]));
  };

  if (!isObject(root)) return listAt(root, []);
  if (root.format === 'wgops-plan') throw errorAt([], 'this is a saved plan; give document lengths or a saved mask');
  // `{ "documents": [{ "length": 300 }] }` names the lengths one level down.
  const lists = Object.keys(root).filter((key) => Array.isArray(root[key]));
  const holdsRecords = lists.length === 1 && isObject((root[lists[0]] as unknown[])[0]);
  const isOnlyChoice = lists.length === 1 && column === undefined && /^(docs|documents|data)$/i.test(lists[0]);
  const listsOnly = lists.length > 0 ? Object.fromEntries(lists.map((key) => [key, root[key]])) : root;
  const key = holdsRecords || isOnlyChoice ? lists[0] : lengthsKey(listsOnly, []);
  return listAt(root[key], [key]);
}
