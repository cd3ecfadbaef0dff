import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { environmentFor } from './backends.js';

/** Lends `use` the environment for processes on CUDA that share a cache of cubins, which starts empty. */
export async function withEmptyCache<T>(use: (env: Record<string, string>) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(join(tmpdir(), 'wgops-bench-'));
  // NVRTC has a cache of its own, which the driver keeps.
  const env = { ...environmentFor('cuda'), WGOPS_CACHE_DIR: folder, CUDA_CACHE_DISABLE: '1' };
  return use(env).finally(() => rm(folder, { recursive: true, force: true }));
}
