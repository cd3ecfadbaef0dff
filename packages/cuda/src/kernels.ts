// Runs kernels that are written in CUDA C++.
import type { Context, Tensor } from '@wgops/core';
import { argumentError, checkInteger } from '@wgops/core/internal';
import { checkTensor, type ErrorInfo, memoryOf } from '@wgops/core/kernel';
import type { Gpu } from './driver.js';
import type { FaultBuffer } from './faults.js';
import { Launcher } from './launcher.js';
import type { Modules } from './modules.js';
import { type Compilation, loadNvrtc, type Program } from './nvrtc.js';
import type { Block } from './pool.js';
import type { Stream } from './stream.js';

/**
 * The type of a kernel's parameter. A number is the size in bytes of a struct that is passed by value. A `'fault'` is an
 * `unsigned*` to three zeros: to fail its call, the thread whose `atomicExch` first sets word 0 writes the other two.
 */
export type ParameterType = 'pointer' | 'u32' | 'i32' | 'f32' | 'fault' | number;

/**
 * The value of a parameter. A pointer is a tensor, an address, or `undefined` for null. A struct is its bytes. A fault is
 * the function that makes the error from the two words.
 */
export type ArgumentOf<T extends ParameterType> = T extends 'pointer'
  ? Tensor | bigint | undefined
  : T extends 'fault'
    ? (a: number, b: number) => ErrorInfo
    : T extends number
      ? ArrayBufferView
      : number;

/** A kernel in CUDA C++. Keep the object and never change it: a back end finds the loaded kernel by its identity. */
export interface CudaKernel<P extends Record<string, ParameterType> = Record<string, ParameterType>> {
  /** Names it in errors. */
  readonly label: string;
  /** C++17, which can include no header. Kernels with the same code and options are compiled together, once. */
  readonly code: string;
  /** The name of its `extern "C" __global__` function. */
  readonly entry: string;
  /** That function's parameters, in their order. Nothing checks them against the code. */
  readonly parameters: P;
  /** Threads in a block, all along x. */
  readonly threads: number;
  /** A block's dynamic shared memory, up to the GPU's `sharedBytes`. None by default. */
  readonly sharedBytes?: number;
  /** Compiles for this GPU's own instructions, as `sm_90a` for wgmma, and not for `sm_90`. */
  readonly architectureSpecific?: boolean;
  /** More options for NVRTC, such as `-DHEAD_SIZE=128`. */
  readonly options?: readonly string[];
}

/** One launch of a kernel with the parameters `P`. */
export interface KernelLaunch<P extends Record<string, ParameterType>> {
  /** The grid: a number of blocks, or their numbers along x, y and z. An empty one launches nothing. */
  readonly blocks: number | readonly [x: number, y: number, z?: number];
  /** A value for each parameter. */
  readonly args: { readonly [K in keyof P]: ArgumentOf<P[K]> };
}

const SIZES = { pointer: 8, fault: 8, u32: 4, i32: 4, f32: 4 };
const MAX_PARAMETER_BYTES = 32_764;

function programOf({ label, code, architectureSpecific, options = [] }: CudaKernel, architecture: number): Program {
  const target = `--gpu-architecture=sm_${architecture}${architectureSpecific ? 'a' : ''}`;
  return { label, code, options: [target, '--std=c++17', ...options] };
}

/**
 * Compiles a kernel for an architecture, such as 90, as a back end would. It needs NVRTC but no GPU and no driver, so a
 * test can read in the log what `--ptxas-options=-v` says of registers and spills.
 *
 * @example
 * ```ts
 * const code = 'extern "C" __global__ void empty() {}';
 * const { cubin } = await compileKernel({ label: 'empty', code, entry: 'empty', parameters: {}, threads: 32 }, 90);
 * console.log(cubin.length > 0); // true
 * ```
 */
export async function compileKernel(kernel: CudaKernel, architecture: number): Promise<Compilation> {
  return loadNvrtc({ architecture }).compileAsync(programOf(kernel, architecture));
}

interface Loaded {
  readonly launcher: Launcher;
  readonly parameters: readonly (readonly [string, ParameterType])[];
}

export class KernelRunner {
  private readonly loaded = new WeakMap<CudaKernel, Loaded>();

  constructor(
    private readonly stream: Stream,
    private readonly modules: Modules,
    private readonly faults: FaultBuffer,
    private readonly gpu: Gpu,
  ) {}

  async compile(kernel: CudaKernel): Promise<void> {
    if (this.loaded.has(kernel)) return;
    await this.modules.prepare(kernel.label, programOf(kernel, this.gpu.architecture));
    this.stream.enter(kernel.label);
    this.load(kernel);
  }

  launch(context: Context, kernel: CudaKernel, { blocks, args }: KernelLaunch<Record<string, ParameterType>>): void {
    const { label } = kernel;
    const [x, y, z = 1] = Array.isArray(blocks) ? blocks : [blocks, 1];
    checkInteger(label, 'the blocks along x', x, 0, 2 ** 31 - 1);
    checkInteger(label, 'the blocks along y', y, 0, 65_535);
    checkInteger(label, 'the blocks along z', z, 0, 65_535);
    if (x * y * z === 0) return;
    const { launcher, parameters } = this.loaded.get(kernel) ?? this.load(kernel);
    const { view, offsets } = launcher;
    for (let index = 0; index < parameters.length; index++) {
      const [name, type] = parameters[index];
      const value: unknown = args[name];
      const at = offsets[index];
      if (type === 'pointer') {
        const isAddress = typeof value === 'bigint' || (value === undefined && name in args);
        if (!isAddress) checkTensor(label, name, value, { context });
        view.setBigUint64(at, isAddress ? (value ?? 0n) : memoryOf<Block>(value as Tensor).pointer, true);
      } else if (type === 'u32' || type === 'i32') {
        const least = type === 'u32' ? 0 : -(2 ** 31);
        checkInteger(label, name, value, least, least + 2 ** 32 - 1);
        view.setUint32(at, value, true);
      } else if (type === 'f32') {
        if (typeof value !== 'number') throw argumentError('INVALID_ARGUMENT', label, name, 'a number', value);
        view.setFloat32(at, value, true);
      } else if (type === 'fault') {
        if (typeof value !== 'function') throw argumentError('INVALID_ARGUMENT', label, name, 'a function', value);
        const record = this.faults.claim(value as ArgumentOf<'fault'>);
        view.setBigUint64(at, this.faults.block.pointer + BigInt(4 * record), true);
      } else if (ArrayBuffer.isView(value) && value.byteLength === type) {
        launcher.bytes.set(new Uint8Array(value.buffer, value.byteOffset, type), at);
      } else throw argumentError('INVALID_ARGUMENT', label, name, `a typed array or DataView of ${type} bytes`, value);
    }
    launcher.launch(x, y, z);
  }

  private load(kernel: CudaKernel): Loaded {
    const { label, entry, threads, sharedBytes = 0 } = kernel;
    checkInteger(label, 'threads', threads, 1, 1024);
    checkInteger(label, 'sharedBytes', sharedBytes, 0, this.gpu.sharedBytes);
    const parameters = Object.entries(kernel.parameters);
    const sizes = parameters.map(([name, type], index) => {
      // Claiming a second record could send off the batch that holds the first, ahead of the launch.
      if (type === 'fault' && parameters.findIndex(([, other]) => other === type) < index) {
        throw argumentError(
          'INVALID_ARGUMENT',
          label,
          `the type of ${name}`,
          "other than the kernel's one fault",
          type,
        );
      }
      if (typeof type === 'number') checkInteger(label, `the size of ${name}`, type, 1, MAX_PARAMETER_BYTES);
      else if (!Object.hasOwn(SIZES, type)) {
        const expected = `a size or one of ${Object.keys(SIZES).join(', ')}`;
        throw argumentError('INVALID_ARGUMENT', label, `the type of ${name}`, expected, type);
      }
      return typeof type === 'number' ? type : SIZES[type];
    });
    const handle = this.modules.functionOf(programOf(kernel, this.gpu.architecture), entry, sharedBytes);
    const loaded = { launcher: new Launcher(this.stream, { label, handle, threads, sharedBytes }, sizes), parameters };
    this.loaded.set(kernel, loaded);
    return loaded;
  }
}
