// The back ends that we are timed on. Each has its own processes, and its own side of a row.

export const BACKENDS = ['webgpu', 'cuda'] as const;

export type BackendName = (typeof BACKENDS)[number];

/** The name of our side of a row. */
export const OUR_SIDES = { webgpu: 'wgops', cuda: 'cuda' } as const;

/** What a process that is to use `backend` needs in its environment. */
export const environmentFor = (backend: BackendName): Record<string, string> => ({ WGOPS_BENCH_BACKEND: backend });

/** That of this process. */
export const OWN_BACKEND: BackendName = process.env.WGOPS_BENCH_BACKEND === 'cuda' ? 'cuda' : 'webgpu';
