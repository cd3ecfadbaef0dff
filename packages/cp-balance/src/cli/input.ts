import { isUtf8 } from 'node:buffer';
import { createReadStream, existsSync } from 'node:fs';
import { WgopsError } from '@wgops/core';
import { type Mask, masks } from '@wgops/mask';
import { sum } from '../chunks.js';
import { readLengths } from './lengths.js';
import { checkLimit, LIMITS } from './limits.js';
import { parseCsv } from './parse-csv.js';
import { parseJson } from './parse-json.js';
import type { Note, ReadOptions } from './table.js';

/** The mask to plan. A saved one has no `lengths`. */
export interface Input {
  readonly mask: Mask;
  readonly lengths?: readonly number[];
}

export const usageError = (detail: string): WgopsError => new WgopsError('INVALID_ARGUMENT', 'cp-balance', detail);

/** Stops reading as soon as the input is too large, so that an endless stream is refused too. */
async function readText(stream: AsyncIterable<Buffer>): Promise<string> {
  const pieces: Buffer[] = [];
  let size = 0;
  for await (const piece of stream) {
    size += piece.length;
    checkLimit(size, LIMITS.maskBytes, 'bytes');
    pieces.push(piece);
  }
  const bytes = Buffer.concat(pieces);
  if (!isUtf8(bytes) || bytes.includes(0)) throw usageError('the input is not UTF-8 text; save it as UTF-8');
  return new TextDecoder().decode(bytes).replace(/\r\n?/g, '\n');
}

async function textOf(words: readonly string[], stdin: AsyncIterable<Buffer> | undefined): Promise<string> {
  if (words.length === 0 || (words.length === 1 && words[0] === '-')) {
    if (stdin) return readText(stdin);
    throw usageError('give document lengths or a file, as in `cp-balance 20000,3000,9768 --ranks 4`; see --help');
  }
  const isPath = (word: string): boolean => !/^[-+[\s]*[\d\],;]/.test(word) || /[/\\]|\.[a-z]+$/i.test(word);
  if (words.length === 1 && (isPath(words[0]) || existsSync(words[0]))) return readText(createReadStream(words[0]));
  if (words.some((word) => isPath(word) && existsSync(word))) throw usageError('give one file, or lengths alone');
  return words.join(' ');
}

/** Reads the mask from the command's arguments: lengths, a file's name, or nothing for standard input. */
export async function readInput(
  words: readonly string[],
  stdin: AsyncIterable<Buffer> | undefined,
  options: ReadOptions,
  note: Note,
): Promise<Input> {
  const text = await textOf(words, stdin);
  // In JSON, unlike CSV, a mark outside a string can only start a comment.
  const json = text.replace(/(?<![^\n])([^"#/\n]*)(#+(?!\S)|\/\/|```).*/g, '$1');
  if (/"format"\s*:\s*"wgops-mask"/.test(json)) {
    if (options.bidirectional || options.column)
      throw usageError('--bidirectional and --column apply to lengths, not to a saved mask');
    const mask = masks.fromJSON(json);
    checkLimit(mask.keyLength, LIMITS.tokens, 'tokens');
    return { mask };
  }
  checkLimit(text.length, LIMITS.lengthsBytes, 'bytes of lengths');
  const columns = parseJson(json, options.column) ?? parseCsv(text, options, note);
  const lengths = columns.length > 0 ? readLengths(columns, options, text === words.join(' ') ? () => {} : note) : [];
  if (sum(lengths) === 0) throw usageError('the input holds no document lengths above zero');
  checkLimit(lengths.length, LIMITS.documents, 'documents');
  checkLimit(sum(lengths), LIMITS.tokens, 'tokens');
  return { mask: (options.bidirectional ? masks.document : masks.causalDocument)(lengths), lengths };
}
