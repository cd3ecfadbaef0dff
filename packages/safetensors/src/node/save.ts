// Every byte goes to a new file, and no reader is led to one until all are on disk. One rename or removal then switches
// from the earlier checkpoint to the new one, and what the earlier one used is removed last.
import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, open, rename, rm, stat, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { type Tensor, WgopsError } from '@wgops/core';
import { checkInteger, checkOptions } from '@wgops/core/internal';
import { type Contents, contentsOf, type SavedTensor } from '../contents.js';
import { checkUnchanged, encodeFile } from '../encode.js';
import type { WriteOptions } from '../write.js';
import { type CheckpointPaths, checkpointPaths, EXTENSION } from './paths.js';
import { formatIndex, readIndex } from './shard-index.js';

/** The options of `saveSafetensors`. */
export interface SaveOptions extends WriteOptions {
  /**
   * Splits tensors that take more bytes than this over several files, with an index. A tensor is never split, so a
   * larger one has a shard to itself. By default there is no limit.
   */
  readonly maxShardBytes?: number;
}

const OPERATOR = 'saveSafetensors';

/** The last save of each checkpoint that is being saved. It never rejects. */
const lastSaves = new Map<string, Promise<void>>();

/**
 * Saves tensors, one at a time, as a file or as shards beside `PATH.index.json`. `path` is the file, its index, or a
 * folder that is to hold `model.safetensors`. The new checkpoint replaces the one at `path`, in either form, and a save
 * that fails or is interrupted leaves that one whole. To overwrite or dispose of a tensor meanwhile fails the save.
 */
export async function saveSafetensors(
  path: string,
  tensors: Readonly<Record<string, Tensor>>,
  options: SaveOptions = {},
): Promise<void> {
  const paths = checkpointPaths(OPERATOR, path);
  checkOptions(OPERATOR, options, ['metadata', 'maxShardBytes']);
  const { metadata, maxShardBytes = Infinity } = options;
  if (maxShardBytes !== Infinity) checkInteger(OPERATOR, 'maxShardBytes', maxShardBytes, 1);
  const contents = contentsOf(OPERATOR, tensors, metadata);

  // Saves of one checkpoint take turns, so the last to be called is the one that stays.
  const save = Promise.resolve(lastSaves.get(paths.file)).then(() => replace(paths, contents, maxShardBytes));
  const settled = save.catch(() => {});
  lastSaves.set(paths.file, settled);
  await settled;
  if (lastSaves.get(paths.file) === settled) lastSaves.delete(paths.file);
  return save;
}

async function replace(paths: CheckpointPaths, contents: Contents, maxShardBytes: number): Promise<void> {
  const { file, index, named } = paths;
  const folder = dirname(file);
  await mkdir(folder, { recursive: true });
  const groups = splitBySize(contents.tensors, maxShardBytes);
  const isSharded = groups.length > 1 || named === 'index';
  const [target, otherForm] = isSharded ? [index, file] : [file, index];
  const mode = await earlierMode(paths);
  const earlierShards = await ownShards(paths);

  const tag = randomBytes(4).toString('hex');
  const staged = `${target}.${tag}.tmp`;
  const created: string[] = [];
  const create = async (path: string, data: string | AsyncIterable<Uint8Array>): Promise<void> => {
    const handle = await open(path, 'wx', mode);
    created.push(path);
    try {
      await writeFile(handle, data);
      await handle.sync();
    } finally {
      await handle.close();
    }
  };

  try {
    if (isSharded) {
      const usual = shardPaths(file, '', groups.length);
      const areFree = usual.every((path) => !existsSync(path) && !earlierShards.includes(path));
      const names = areFree ? usual : shardPaths(file, `-${tag}`, groups.length);
      const shards = new Map(names.map((path, at) => [path, groups[at]]));
      for (const [path, tensors] of shards) await create(path, encodeFile(OPERATOR, { ...contents, tensors }));
      await create(staged, formatIndex(shards));
      await syncFolder(folder);
    } else {
      await create(staged, encodeFile(OPERATOR, contents));
    }
    checkUnchanged(contents);
    await rename(staged, target);
  } catch (error) {
    await Promise.allSettled(created.map((path) => rm(path)));
    throw error;
  }
  await syncFolder(folder);
  for (const path of [otherForm, ...earlierShards]) await rm(path, { force: true });
}

/** Consecutive groups of at most `maxBytes`, or of one tensor. There is at least one. */
function splitBySize(tensors: readonly SavedTensor[], maxBytes: number): SavedTensor[][] {
  const groups: SavedTensor[][] = [[]];
  let bytes = 0;
  for (const tensor of tensors) {
    if (bytes > 0 && bytes + tensor.byteLength > maxBytes) {
      groups.push([]);
      bytes = 0;
    }
    groups[groups.length - 1].push(tensor);
    bytes += tensor.byteLength;
  }
  return groups;
}

function stemOf(file: string): string {
  return join(dirname(file), basename(file, EXTENSION));
}

/** As in `model-00001-of-00003.safetensors`, with `tag` before the numbers. */
function shardPaths(file: string, tag: string, count: number): string[] {
  const padded = (number: number): string => String(number).padStart(5, '0');
  const pathOf = (at: number): string => `${stemOf(file)}${tag}-${padded(at + 1)}-of-${padded(count)}${EXTENSION}`;
  return Array.from({ length: count }, (_, at) => pathOf(at));
}

/** The permissions of the checkpoint that is being replaced, so that one which was private stays so. */
async function earlierMode({ file, index }: CheckpointPaths): Promise<number | undefined> {
  const earlier = [file, index].find((path) => existsSync(path));
  if (earlier === undefined) return undefined;
  const stats = await stat(earlier);
  // A rename would replace a pipe or a device, and not write to it.
  if (!stats.isFile()) throw new WgopsError('INVALID_ARGUMENT', OPERATOR, `${earlier} exists, and is not a file`);
  return stats.mode & 0o777;
}

/** The shards that the present index lists and that are named after it. Any other may serve another checkpoint too. */
async function ownShards({ file, index }: CheckpointPaths): Promise<string[]> {
  if (!existsSync(index)) return [];
  const stem = stemOf(file);
  const isOwn = (path: string): boolean =>
    path.startsWith(stem) && /^(-[\da-f]{8})?-\d+-of-\d+\.safetensors$/.test(path.slice(stem.length));
  try {
    return [...(await readIndex(OPERATOR, index)).keys()].filter(isOwn);
  } catch (error) {
    // A damaged index is no reason to refuse a save.
    if (error instanceof WgopsError) return [];
    throw error;
  }
}

/** Makes the names in a folder outlast a power cut. Windows and some network file systems cannot, which is no failure. */
async function syncFolder(folder: string): Promise<void> {
  const handle = await open(folder, 'r').catch(() => undefined);
  await handle?.sync().catch(() => {});
  await handle?.close();
}
