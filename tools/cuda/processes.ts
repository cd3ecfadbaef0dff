// What takes a process of its own: a poisoned context, the disk cache, and the end of the process.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { add, type Context, grad, type Tensor, type WgopsError } from '@wgops/core';
import { type CudaBackend, openCuda } from '@wgops/cuda';
import { embedding } from '@wgops/indexing';
import { matmul, sum } from '@wgops/linalg';
import { type Check, runKernel } from './check.js';
import { digestOfProducts } from './products.js';

const CHILD_LIMIT_MS = 60_000;

const TRAP = {
  label: 'trap',
  entry: 'trap',
  threads: 1,
  parameters: {},
  code: 'extern "C" __global__ void trap() { __trap(); }',
};

async function codeOf(work: () => unknown): Promise<string> {
  try {
    await work();
    return 'no error';
  } catch (error) {
    return (error as WgopsError).code;
  }
}

/** What a child does. It prints the result, and must then end by itself. None but `poison` disposes of its context. */
export const CHILDREN = {
  async poison(context: Context): Promise<unknown> {
    const x = context.tensor([1], [1]);
    await add(x, x).read();
    const result = runKernel(context, x, (cuda) => cuda.launchKernel(context, TRAP, { blocks: 1, args: {} }));
    const pending = await Promise.all([
      codeOf(() => result.read()),
      codeOf(() => x.read()),
      codeOf(() => context.sync()),
    ]);
    const later = [await codeOf(() => x.read()), await codeOf(() => context.sync()), await codeOf(() => add(x, x))];
    x.dispose();
    context.dispose();
    return { codes: [...pending, ...later], reopening: await codeOf(openCuda) };
  },

  async step(context: Context, cuda: CudaBackend): Promise<unknown> {
    const ids = context.tensor([1, 1, 0], [3], 'i32');
    const weight = context.tensor([1, 2, 3, 4], [2, 2]);
    const loss = (table: Tensor<'f32'>): Tensor<'f32'> => sum(matmul(embedding(table, ids), weight));
    const gradient = [...(await grad(loss)(context.zeros([2, 2])).read())];
    return { gradient, digest: await digestOfProducts(context), ...cuda.compilations };
  },

  async abandon(context: Context): Promise<unknown> {
    const table = context.tensor([1], [1, 1]);
    for (let call = 0; call < 100; call++) embedding(table, context.tensor([call], [1], 'i32'));
    return 'queued';
  },
};

async function inChild<T>(name: keyof typeof CHILDREN, env: Record<string, string> = {}): Promise<T> {
  const args = [...process.execArgv, process.argv[1], '--child', name];
  const options = { env: { ...process.env, ...env }, timeout: CHILD_LIMIT_MS, killSignal: 'SIGKILL' } as const;
  return JSON.parse((await promisify(execFile)(process.execPath, args, options)).stdout);
}

export const PROCESS_CHECKS: readonly Check[] = [
  {
    name: 'a second process compiles nothing, and gets the same bits',
    async run(): Promise<unknown> {
      const env = { WGOPS_CACHE_DIR: await mkdtemp(join(tmpdir(), 'wgops-')) };
      try {
        const first = await inChild<{ gradient: number[]; compiled: number; cached: number }>('step', env);
        assert.deepEqual(first.gradient, [3, 7, 6, 14]);
        assert.ok(first.compiled > 0 && first.cached === 0);
        assert.deepEqual(await inChild('step', env), { ...first, compiled: 0, cached: first.compiled });
        return `the first compiled ${first.compiled} kernels`;
      } finally {
        await rm(env.WGOPS_CACHE_DIR, { recursive: true });
      }
    },
  },
  {
    name: 'a process ends by itself with work queued, faults unread and its context open',
    run: async () => assert.equal(await inChild('abandon'), 'queued'),
  },
  {
    name: 'a kernel that traps loses the context, for every read, sync and call',
    async run(): Promise<void> {
      const { codes, reopening } = await inChild<{ codes: string[]; reopening: string }>('poison');
      assert.deepEqual(codes, new Array(6).fill('DEVICE_LOST'));
      assert.equal(reopening, 'BACKEND_UNAVAILABLE');
    },
  },
];
