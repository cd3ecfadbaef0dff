import { existsSync, statSync } from 'node:fs';
import { join, resolve, sep } from 'node:path';
import { argumentError } from '@wgops/core/internal';

export const EXTENSION = '.safetensors';
const INDEX_SUFFIX = '.index.json';

/** The two forms of a checkpoint: one file, or an index of shards. Where both exist the file counts, as in transformers. */
export interface CheckpointPaths {
  readonly file: string;
  readonly index: string;
  /** Which of them the caller named, or their folder. */
  readonly named: 'file' | 'index' | 'folder';
}

/** Where the checkpoint that `path` names is, or is to be. The paths are absolute. */
export function checkpointPaths(operator: string, path: unknown): CheckpointPaths {
  if (typeof path !== 'string' || path === '')
    throw argumentError('INVALID_ARGUMENT', operator, 'path', 'a path', path);
  const full = resolve(path);
  const paths = (file: string, named: CheckpointPaths['named']): CheckpointPaths => ({
    file,
    index: file + INDEX_SUFFIX,
    named,
  });
  const isFolder = path.endsWith('/') || path.endsWith(sep) || (existsSync(full) && statSync(full).isDirectory());
  if (isFolder) return paths(join(full, `model${EXTENSION}`), 'folder');
  return full.endsWith(INDEX_SUFFIX) ? paths(full.slice(0, -INDEX_SUFFIX.length), 'index') : paths(full, 'file');
}
