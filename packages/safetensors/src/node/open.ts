import { existsSync, lstatSync, readdirSync, statSync } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import { WgopsError } from '@wgops/core';
import { type Header, readHeader } from '../header.js';
import { checkpointOf, type Safetensors } from '../safetensors.js';
import { formatError, type Source } from '../source.js';
import { type CheckpointPaths, checkpointPaths } from './paths.js';
import { checkShard, readIndex } from './shard-index.js';

const OPERATOR = 'openSafetensors';

/** One call of `read` takes less than 2 GiB. */
const MAX_READ_BYTES = 2 ** 30;

/**
 * Opens a checkpoint, and checks every header against its file and the index before a tensor is read. `path` is a
 * file, the `.index.json` of a sharded checkpoint, or a folder with `model.safetensors` or its index. Where a file is
 * absent, its index is opened, so the path that `saveSafetensors` was given always serves.
 */
export async function openSafetensors(path: string): Promise<Safetensors> {
  const paths = checkpointPaths(OPERATOR, path);
  const isSharded = paths.named === 'index' || !existsSync(paths.file);
  const entryPoint = isSharded ? paths.index : paths.file;
  if (!existsSync(entryPoint)) throw new WgopsError('INVALID_ARGUMENT', OPERATOR, describeAbsence(paths));

  const index = isSharded ? await readIndex(OPERATOR, entryPoint) : undefined;
  const sources: Source[] = [];
  const headers: Header[] = [];
  try {
    for (const file of index?.keys() ?? [entryPoint]) {
      if (index && !(existsSync(file) && statSync(file).isFile())) {
        throw formatError(OPERATOR, entryPoint, `lists a shard that is missing: ${file}`);
      }
      const source = await openSource(file);
      sources.push(source);
      const header = await readHeader(OPERATOR, source);
      const listed = index?.get(file);
      if (listed) checkShard(OPERATOR, entryPoint, basename(file), listed, header);
      headers.push(header);
    }
  } catch (error) {
    await Promise.allSettled(sources.map((source) => source.close?.()));
    throw error;
  }
  return checkpointOf(entryPoint, headers, sources);
}

function describeAbsence({ file, index, named }: CheckpointPaths): string {
  const wanted = named === 'index' ? index : file;
  const folder = dirname(wanted);
  if (!existsSync(folder) || !statSync(folder).isDirectory()) return `there is no folder ${folder}`;
  if (lstatSync(wanted, { throwIfNoEntry: false })) return `${wanted} is a link to a file that does not exist`;
  if (named !== 'folder') return `${wanted} does not exist`;
  const others = readdirSync(folder).filter((name) => /\.(safetensors|index\.json|bin|pth?|ckpt|gguf)$/.test(name));
  const found = others.length > 0 ? `, only ${others.slice(0, 3).join(', ')}${others.length > 3 ? ', …' : ''}` : '';
  return `${folder} has neither ${basename(file)} nor ${basename(index)}${found}`;
}

/** The file stays open, so that a save which replaces it changes nothing for this reader. */
async function openSource(path: string): Promise<Source> {
  const handle = await open(path, 'r');
  const { size } = await handle.stat();
  return { name: path, size, read: (offset, length) => readRange(handle, offset, length), close: () => handle.close() };
}

async function readRange(handle: FileHandle, offset: number, length: number): Promise<ArrayBuffer> {
  const bytes = new ArrayBuffer(length);
  for (let done = 0; done < length; ) {
    const part = new Uint8Array(bytes, done, Math.min(length - done, MAX_READ_BYTES));
    const { bytesRead } = await handle.read(part, 0, part.length, offset + done);
    if (bytesRead === 0) return bytes.slice(0, done);
    done += bytesRead;
  }
  return bytes;
}
