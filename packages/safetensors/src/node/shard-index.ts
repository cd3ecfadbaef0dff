// The index of a sharded checkpoint, as transformers writes it: { "metadata": {…}, "weight_map": { tensor: shard } }.
import { readFile } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join } from 'node:path';
import { describeValue } from '@wgops/core/internal';
import type { SavedTensor } from '../contents.js';
import type { Header } from '../header.js';
import { identify } from '../identify.js';
import { formatError, isRecord } from '../source.js';

/** The names of each shard's tensors, by the shard's path. */
export type ShardIndex = ReadonlyMap<string, ReadonlySet<string>>;

/** Reads and checks an index, without looking at its shards. */
export async function readIndex(operator: string, path: string): Promise<ShardIndex> {
  const refuse = (problem: string): Error => formatError(operator, path, problem);
  const bytes = await readFile(path);
  let json: unknown;
  try {
    json = JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes));
  } catch (error) {
    const kind = bytes.includes('weight_map') ? undefined : identify(bytes);
    throw refuse(`is not JSON in UTF-8: ${kind ? `it is ${kind}` : (error as Error).message}`);
  }
  if (!isRecord(json) || !isRecord(json.weight_map)) throw refuse('is not an index of shards: it has no weight_map');

  const shards = new Map<string, Set<string>>();
  for (const [name, shard] of Object.entries(json.weight_map)) {
    // Only the name is judged. Links are followed, since Hugging Face's cache is made of them.
    if (typeof shard !== 'string' || shard === '' || isAbsolute(shard) || /(^|[/\\])\.\.([/\\]|$)|\0/.test(shard)) {
      const expected = `the shard of ${JSON.stringify(name)} must be a file inside its folder`;
      throw refuse(`is invalid: ${expected}, got ${describeValue(shard)}`);
    }
    const shardPath = join(dirname(path), shard);
    shards.set(shardPath, (shards.get(shardPath) ?? new Set<string>()).add(name));
  }
  return new Map([...shards].sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** Throws unless a shard holds just the tensors that the index at `path` gives it. */
export function checkShard(
  operator: string,
  path: string,
  shard: string,
  listed: ReadonlySet<string>,
  { tensors }: Header,
): void {
  const refuse = (problem: string): Error => formatError(operator, path, `disagrees with ${shard}, ${problem}`);
  const held = new Set(tensors.map(({ name }) => name));
  for (const name of listed) if (!held.has(name)) throw refuse(`which lacks ${JSON.stringify(name)}`);
  for (const name of held) if (!listed.has(name)) throw refuse(`which also holds ${JSON.stringify(name)}`);
}

/** The text of the index for these shards, by their paths. */
export function formatIndex(shards: ReadonlyMap<string, readonly SavedTensor[]>): string {
  const places = [...shards].flatMap(([path, tensors]) => tensors.map(({ name }) => [name, basename(path)]));
  const totalSize = [...shards.values()].flat().reduce((sum, { byteLength }) => sum + byteLength, 0);
  return `${JSON.stringify({ metadata: { total_size: totalSize }, weight_map: Object.fromEntries(places) }, null, 2)}\n`;
}
