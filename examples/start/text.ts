// From files to one sequence of documents. A token is a byte of UTF-8.
import { createReadStream, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';

/** The longest sequence that the demo runs. */
export const MAX_TOKENS = 65_536;

/** Enough of a file for that many tokens, though line endings and accents may shrink it. */
const START_BYTES = 4 * MAX_TOKENS;

/** Documents one after another. */
export interface Sequence {
  readonly tokens: Uint8Array;
  readonly lengths: readonly number[];
}

/** The Markdown files of the repository at `root`. */
export function ownMarkdown(root: string): string[] {
  const list = (folder: string): string[] => {
    if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) return [];
    return readdirSync(folder).map((name) => join(folder, name));
  };
  const folders = [root, join(root, 'docs'), join(root, 'rfcs'), ...list(join(root, 'packages'))];
  const paths = folders.flatMap(list).filter((path) => path.endsWith('.md'));
  return paths.sort();
}

const NOT_TEXT = 'it is not UTF-8 text; save it as UTF-8';

const REASONS: Readonly<Record<string, string>> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder; name the files in it',
  EACCES: 'permission is denied',
  ERR_ENCODING_INVALID_ENCODED_DATA: NOT_TEXT,
};

async function readDocument(path: string, maxMiB: number | undefined): Promise<Uint8Array> {
  const limit = maxMiB === undefined ? START_BYTES : maxMiB * 2 ** 20;
  try {
    const bytes = await buffer(createReadStream(path, { end: limit - 1 }));
    const isCut = bytes.length === limit;
    if (isCut && maxMiB !== undefined) throw new Error(`it must be under ${maxMiB} MiB; split it`);
    // Where the file was cut, its last character may be incomplete.
    const text = new TextDecoder('utf-8', { fatal: true }).decode(bytes, { stream: isCut });
    if (text.includes('\0')) throw new Error(NOT_TEXT);
    return new TextEncoder().encode(text.replace(/\r\n?/g, '\n').normalize('NFC').trim());
  } catch (error) {
    const { code = '', message } = error as NodeJS.ErrnoException;
    throw new Error(`cannot read ${path}: ${REASONS[code] ?? message}`);
  }
}

/**
 * The tokens of each file that has any. They do not depend on a byte-order mark or line endings. With `maxMiB` a file
 * is read whole or refused, and without it only as far as the demo can use.
 */
export async function readDocuments(
  paths: readonly string[],
  { maxMiB }: { maxMiB?: number } = {},
): Promise<Uint8Array[]> {
  const documents: Uint8Array[] = [];
  for (const path of paths) documents.push(await readDocument(path, maxMiB));
  if (documents.some(({ length }) => length > 0)) return documents.filter(({ length }) => length > 0);
  throw new Error(
    paths.length > 0 ? `there is no text in ${paths.join(', ')}` : 'there is no Markdown here; name some files',
  );
}

/** The number of tokens in all. */
export function countTokens(documents: readonly Uint8Array[]): number {
  return documents.reduce((sum, { length }) => sum + length, 0);
}

/** Packs the documents into at most `limit` tokens. If they do not fit, it takes the same share of the start of each. */
export function pack(documents: readonly Uint8Array[], limit: number): Sequence {
  const total = countTokens(documents);
  const tokens = new Uint8Array(Math.min(total, limit));
  const lengths: number[] = [];
  let [read, written] = [0, 0];
  for (const document of documents) {
    read += document.length;
    const length = Math.round((read * tokens.length) / total) - written;
    tokens.set(document.subarray(0, length), written);
    written += length;
    if (length > 0) lengths.push(length);
  }
  return { tokens, lengths };
}
