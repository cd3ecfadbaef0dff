// A CUDA back end that runs attention's `.cu` kernels on the host, so that their logic is tested without a GPU. Whether
// the hardware does what `instructions.h` says, only `npm run conformance` on a GPU can tell.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Context, Tensor } from '@wgops/core';
import { memoryOf } from '@wgops/core/kernel';
import type { CudaKernel, TensorMapLayout } from '@wgops/cuda';
import koffi from 'koffi';
import { HostBackend } from '../../../packages/cuda/test/host/backend.js';
import type { Block } from '../../../packages/cuda/test/host/build.js';

const HERE = fileURLToPath(new URL('.', import.meta.url));
const FLAGS = [
  '-std=c++17',
  '-O1',
  '-shared',
  '-fPIC',
  '-fno-strict-aliasing',
  '-w',
  '-Wno-psabi',
  '-march=native',
  '-I',
  HERE,
];

type Run = (blocks: number, params: Uint8Array, maps?: Uint8Array) => boolean;

/** The kernel's text with `instructions.h` in place of its PTX, and a function that runs it. */
function hostSource({ code, threads, parameters }: CudaKernel): string {
  const [defines, ...parts] = code.split(/^(?=#line )/m);
  const hasMaps = 'maps' in parameters;
  return `${defines}
    #include "instructions.h"
    ${parts.filter((part) => !/^#line \d+ ".*ptx\.cuh"/.test(part)).join('')}
    extern "C" bool run(u32 blocks, const void *paramBytes, const void *mapBytes) {
      static Params params;
      memcpy(&params, paramBytes, sizeof params);
      ${hasMaps ? 'static TensorMaps maps; memcpy(&maps, mapBytes, sizeof maps);' : ''}
      return runGrid(blocks, ${threads}, [] { attention(params${hasMaps ? ', maps' : ''}); });
    }`;
}

export class EmulatedCuda extends HostBackend {
  /** Few multiprocessors, so that each persistent block takes several work tiles. */
  readonly gpu = { architecture: 90, multiprocessors: 2 };
  private readonly built = new Map<CudaKernel, Run>();

  constructor(private readonly folder: string) {
    super(folder);
    Object.assign(this, { name: 'cuda' });
  }

  addressOf(tensor: Tensor): bigint {
    return memoryOf<Block>(tensor).address;
  }

  tensorMap(tensor: Tensor, { lengths, strides, box }: TensorMapLayout): Uint8Array {
    const map = new BigUint64Array(16);
    map.set([this.addressOf(tensor), ...[...lengths, ...strides, box[1]].map(BigInt)]);
    return new Uint8Array(map.buffer);
  }

  launchKernel(
    _: Context,
    kernel: CudaKernel,
    launch: { blocks: number; args: { params: DataView; maps?: Uint8Array } },
  ): void {
    const run = this.built.get(kernel) ?? this.buildKernel(kernel);
    const { params, maps = new Uint8Array(1) } = launch.args;
    if (!run(launch.blocks, new Uint8Array(params.buffer), maps)) throw new Error(`${kernel.label} deadlocks`);
  }

  private buildKernel(kernel: CudaKernel): Run {
    const input = hostSource(kernel);
    const headers = ['threads.h', 'instructions.h'].map((name) => readFileSync(join(HERE, name), 'utf8'));
    const path = join(
      this.folder,
      `${createHash('sha256')
        .update(input + headers)
        .digest('hex')}.so`,
    );
    if (!existsSync(path)) {
      execFileSync(process.env.CXX || 'c++', [...FLAGS, '-x', 'c++', '-', '-o', `${path}.${process.pid}`], { input });
      renameSync(`${path}.${process.pid}`, path);
    }
    const run = koffi.load(path).func('bool run(uint, void*, void*)') as Run;
    this.built.set(kernel, run);
    return run;
  }
}
