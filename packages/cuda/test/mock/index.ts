// Builds the mocks of the driver, NVRTC, cuBLASLt and NCCL. With them the whole back end runs on the host, kernels included.
import { execFileSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { loadShared } from '../../src/native.js';

const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

export interface Mock {
  /** What makes `openCuda` use it, with a cache of cubins in its folder. */
  readonly env: Readonly<Record<string, string>>;
  /** The library, which has every function of all four. */
  readonly path: string;
  /** A setting, a counter, or the number of calls of one of the driver's functions, in this process. */
  get(name: string): number;
  set(name: string, value: number): void;
  /** Sets it until the running test ends. */
  setForTest(name: string, value: number): void;
}

export function buildMock(folder: string): Mock {
  const compiler = process.env.CXX || 'c++';
  const flags = ['-std=c++17', '-shared', '-fPIC', '-fno-strict-aliasing', '-w'];
  const command = [compiler, ...flags, '-O1', `-I'${here('../host')}'`].join(' ');
  // NVRTC would take a library named libcuda for the driver, and crash.
  const path = join(folder, 'mock.so');
  const sources = ['driver.cpp', 'nvrtc.cpp', 'cublas.cpp', 'nccl.cpp', '../host/device.cpp'].map(here);
  const definitions = [`-DCOMPILE=${JSON.stringify(command)}`, `-DFOLDER=${JSON.stringify(folder)}`];
  execFileSync(compiler, [...flags, ...definitions, ...sources, '-ldl', '-o', path], { stdio: 'pipe' });
  for (const name of ['libnvrtc.so.13', 'libcublasLt.so.13', 'libnccl.so.2']) symlinkSync(path, join(folder, name));
  const library = loadShared(path);
  const [get, set] = ['int64 mockGet(str)', 'void mockSet(str, int64)'].map((prototype) => library.func(prototype));
  return {
    env: { WGOPS_CUDA_DRIVER: path, WGOPS_CUDA_PATH: folder, WGOPS_CACHE_DIR: join(folder, 'cache') },
    path,
    get,
    set,
    setForTest(name, value): void {
      const usual = get(name);
      set(name, value);
      onTestFinished(() => void set(name, usual));
    },
  };
}
