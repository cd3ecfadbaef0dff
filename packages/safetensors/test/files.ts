import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import type { Context } from '@wgops/core';
import type { Safetensors } from '../src/index.js';

/** The path of a file that make-fixtures.py wrote. */
export function fixture(name: string): string {
  return fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));
}

const values = new Map<string, string>(Object.entries(JSON.parse(readFileSync(fixture('values.json'), 'utf8'))));

/** What PyTorch says that a fixture's tensor holds. */
export function expected(name: string): number[] {
  const text = values.get(name);
  if (text === undefined) throw new Error(`values.json has no ${name}`);
  return text === '' ? [] : text.split(' ').map(Number);
}

/** A file with any header, followed by `data` or by that many zeros. */
export function fileOf(header: unknown, data: number | Uint8Array = 0): Buffer {
  const json = Buffer.from(typeof header === 'string' ? header : JSON.stringify(header));
  const length = Buffer.alloc(8);
  length.writeBigUInt64LE(BigInt(json.length));
  return Buffer.concat([length, json, typeof data === 'number' ? Buffer.alloc(data) : data]);
}

/** Every tensor's values. It closes the checkpoint. */
export async function valuesOf(opening: Promise<Safetensors>, context: Context): Promise<Record<string, number[]>> {
  const checkpoint = await opening;
  const tensors = await checkpoint.loadAll(context).finally(checkpoint.close);
  const reads = Object.entries(tensors).map(async ([name, tensor]) => [name, [...(await tensor.read())]]);
  return Object.fromEntries(await Promise.all(reads));
}
