// A JSON Lines file, as samples. One bad line refuses the file, by its number.
import { open } from 'node:fs/promises';
import type { Sample, SampleReader } from './samples.js';

export type Method = 'SFT' | 'DPO';

export interface Dataset {
  readonly method: Method;
  /** The samples of each line that is not blank. */
  readonly lines: readonly (readonly Sample[])[];
}

const methodOf = ([sample]: readonly Sample[]): Method => (sample.chosen === undefined ? 'SFT' : 'DPO');

/** `bytes` has a character for each byte. Decoding a line at a time lets a bad byte have a line number. */
function parseLine(bytes: string): unknown {
  if (bytes.includes('\0')) throw new Error('it is not UTF-8 text; save the file as UTF-8');
  let text: string;
  try {
    text = new TextDecoder('utf-8', { fatal: true }).decode(Buffer.from(bytes, 'latin1'));
  } catch {
    throw new Error('it is not UTF-8 text; save the file as UTF-8');
  }
  if (text.trim() === '') return undefined;
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`it is not JSON (${(error as Error).message}); each line must be one whole object`);
  }
}

/** No sample may have more than `maxTokens`. */
export async function readDataset(path: string, reader: SampleReader, maxTokens: number): Promise<Dataset> {
  const file = await open(path).catch((error: NodeJS.ErrnoException) => {
    throw new Error(`cannot read ${path}: ${error.code === 'ENOENT' ? 'there is no such file' : error.message}`);
  });
  const lines: Sample[][] = [];
  let number = 0;
  try {
    for await (const bytes of file.readLines({ encoding: 'latin1' })) {
      number++;
      const fields = parseLine(bytes);
      if (fields === undefined) continue;
      const samples = reader.samplesOf(fields);
      const longest = Math.max(...samples.map(({ tokens }) => tokens.length));
      if (longest > maxTokens) throw new Error(`it has ${longest} tokens, and --tokens is ${maxTokens}; raise that`);
      const [method, first] = [methodOf(samples), methodOf(lines[0] ?? samples)];
      if (method !== first) throw new Error(`it is for ${method}, but the lines before it are for ${first}`);
      lines.push(samples);
    }
  } catch (error) {
    throw new Error(`${number > 0 ? `${path}, line ${number}` : `cannot read ${path}`}: ${(error as Error).message}`);
  } finally {
    await file.close();
  }
  if (lines.length === 0) throw new Error(`there is no data in ${path}`);
  return { method: methodOf(lines[0]), lines };
}
