// Which back end an example runs on.
import { type Context, createContext, WgopsError } from '@wgops/core';
import { listGpus, openCuda } from '@wgops/cuda';

const BACKENDS = ['cuda', 'webgpu', 'cpu'] as const;

export type BackendName = (typeof BACKENDS)[number];

/** For `parseArgs`. */
export const BACKEND_OPTIONS = { backend: { type: 'string' }, cpu: { type: 'boolean' } } as const;

/** The back end that the flags name, if they name one. */
export function parseBackend({
  cpu,
  backend = cpu ? 'cpu' : undefined,
}: {
  backend?: string;
  cpu?: boolean;
}): BackendName | undefined {
  const allowed: readonly BackendName[] = cpu ? ['cpu'] : BACKENDS;
  const name = allowed.find((known) => known === backend);
  if (name || backend === undefined) return name;
  throw new Error(`--backend must be ${cpu ? 'cpu beside --cpu' : `one of ${BACKENDS.join(', ')}`}, got "${backend}"`);
}

/** A context on the named back end, or else on the first that works of CUDA, WebGPU and the CPU. */
export async function openContext(backend: BackendName | undefined): Promise<Context> {
  if (backend === 'cuda') return createContext({ backend: await openCuda() });
  if (backend === undefined && listGpus().length > 0) {
    try {
      return await openContext('cuda');
    } catch (error) {
      if (!(error instanceof WgopsError && error.code === 'BACKEND_UNAVAILABLE')) throw error;
      console.warn(`wgops: not using CUDA, which is faster on this GPU: ${error.message}`);
    }
  }
  return createContext({ backend });
}

/** The back end and its device, for people. */
export function describeBackend({ backend, description }: Context): string {
  if (backend === 'cpu') return 'none: this runs on the CPU back end';
  return `${description}, on the ${backend === 'cuda' ? 'CUDA' : 'WebGPU'} back end`;
}
