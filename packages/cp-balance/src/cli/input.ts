import { createReadStream, existsSync } from 'node:fs';
import { WgopsError } from '@wgops/core';
import { type Mask, masks } from '@wgops/mask';
import { sum } from '../chunks.js';
import { checkItems, namesLengths } from './length.js';
import { checkLimit, LIMITS } from './limits.js';
import { readJson } from './read-json.js';
import { readTable, type TableLengths } from './read-table.js';

/** The options that say how to read the input. */
export interface InputOptions {
  readonly column?: string;
  readonly bidirectional?: boolean;
}

/** The mask to plan, with what the report says of its origin. A saved mask has no `documents`. */
export interface Input {
  readonly mask: Mask;
  readonly documents?: TableLengths;
}

/** Comment lines and Markdown fences, which are blanked so that line numbers stay. `#N/A` and `#,length` are neither. */
const REMARK = /^[ \t]*(#+([ \t].*)?|\/\/.*|```\w*)$/gm;

/** A comment after the numbers on a line. After any other text, a `#` may be part of a name. */
const END_REMARK = /^([\d ,;]*\d,?) +(?:#|\/\/)[^\t\r\n]*$/gm;

/** What comes before the list in `lengths: 300, 700` or `lengths = [300, 700]`. */
const LABEL = /^([\p{L}_ ]{1,40})[:=](?= *[\d[])/u;

/** `text` without the remarks and the label that people put around their lengths. Every value stays on its line. */
function withoutNotes(text: string): string {
  return text
    .replace(REMARK, '')
    .replace(END_REMARK, '$1')
    .replace(LABEL, (label, name) => (namesLengths(name, undefined) && !text.includes(label, 1) ? '' : label));
}

export const usageError = (detail: string): WgopsError => new WgopsError('INVALID_ARGUMENT', 'cp-balance', detail);

/** UTF-16 is what PowerShell's `>` and Excel's "Unicode text" write. Older code pages spoil only names, not digits. */
function decode(bytes: Buffer): string {
  const littleEndian = (bytes[0] === 0xff && bytes[1] === 0xfe) || (bytes[0] !== 0 && bytes[1] === 0);
  const bigEndian = (bytes[0] === 0xfe && bytes[1] === 0xff) || (bytes[0] === 0 && bytes[1] !== 0);
  const text = new TextDecoder(littleEndian ? 'utf-16le' : bigEndian ? 'utf-16be' : 'utf-8').decode(bytes);
  if (text.includes('\0')) throw usageError('the input is not text; save it as CSV, JSON or plain text');
  return text;
}

/** Stops reading as soon as the input is too large, so that an endless stream is refused too. */
async function readText(stream: AsyncIterable<Buffer>): Promise<string> {
  const pieces: Buffer[] = [];
  let size = 0;
  for await (const piece of stream) {
    size += piece.length;
    checkLimit(size, LIMITS.maskBytes, 'bytes');
    pieces.push(piece);
  }
  return decode(Buffer.concat(pieces));
}

async function textOf(words: readonly string[], stdin: AsyncIterable<Buffer> | undefined): Promise<string> {
  if (words.length === 0 || (words.length === 1 && words[0] === '-')) {
    if (stdin) return readText(stdin);
    throw usageError('give document lengths or a file, as in `cp-balance 20000,3000,9768 --ranks 4`; see --help');
  }
  const isPath = (word: string): boolean => !/^[-+[\s]*[\d\],;]/.test(word) || /[/\\]|\.[a-z]+$/i.test(word);
  if (words.length === 1 && (isPath(words[0]) || existsSync(words[0]))) return readText(createReadStream(words[0]));
  if (words.some((word) => isPath(word) && existsSync(word))) throw usageError('give one file, or lengths alone');
  // In a typed list, spaces and commas both separate.
  const list = words.join(' ').trim();
  checkItems(list, 1);
  return list.replace(/\s*[,;]\s*|(?<!\[)\s+(?!\])/g, ',');
}

/** Reads the mask from the command's arguments: lengths, a file's name, or nothing for standard input. */
export async function readInput(
  words: readonly string[],
  stdin: AsyncIterable<Buffer> | undefined,
  { column, bidirectional }: InputOptions,
): Promise<Input> {
  const source = await textOf(words, stdin);
  const namesMask = /"format"\s*:\s*"wgops-mask"/.test(source);
  if (!namesMask) checkLimit(source.length, LIMITS.lengthsBytes, 'bytes of lengths');
  const text = withoutNotes(source);
  if (namesMask) {
    if (bidirectional || column) throw usageError('--bidirectional and --column apply to lengths, not to a saved mask');
    const mask = masks.fromJSON(text);
    checkLimit(mask.keyLength, LIMITS.tokens, 'tokens');
    return { mask };
  }

  // A bracket that opens a title, like `[draft] lengths`, does not make a file JSON.
  const isJson = /^\s*(\{|\[(?!\p{L}[^\n,]*\]))/u.test(text);
  const documents = isJson ? { lengths: readJson(text, column), skippedLines: [] } : readTable(text, column);
  const tokens = sum(documents.lengths);
  if (tokens === 0) throw usageError('the input holds no document lengths above zero');
  checkLimit(documents.lengths.length, LIMITS.documents, 'documents');
  checkLimit(tokens, LIMITS.tokens, 'tokens');
  return { mask: (bidirectional ? masks.document : masks.causalDocument)(documents.lengths), documents };
}
