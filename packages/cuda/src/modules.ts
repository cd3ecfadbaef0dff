// From CUDA C++ to a function that can be launched: through memory, then the disk, and last NVRTC.
import { createHash } from 'node:crypto';
import type { CubinCache } from './cubin-cache.js';
import { outLong } from './native.js';
import type { Nvrtc, Program } from './nvrtc.js';
import type { Stream } from './stream.js';

/** How a back end came by its kernels. */
export interface Compilations {
  /** The sources that NVRTC compiled. */
  readonly compiled: number;
  /** Those that were found in the disk cache. */
  readonly cached: number;
}

/** A program whose code takes long to generate. `origin` determines the code, which is read only to compile it. */
export interface Generated extends Program {
  readonly origin: readonly string[];
}

const CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8;

/** Kernels with the same source and options share a module. */
export class Modules {
  readonly counts = { compiled: 0, cached: 0 };
  private readonly loaded = new Map<string, bigint>();
  private readonly pending = new Map<string, Promise<void>>();
  /** The dynamic shared memory that each function has been allowed. */
  private readonly allowances = new Map<bigint, number>();

  constructor(
    private readonly stream: Stream,
    private readonly nvrtc: Nvrtc,
    private readonly cache: CubinCache | undefined,
  ) {}

  /** The function `entry` of a program, which this thread compiles if it must. */
  functionOf(program: Program, entry: string, sharedBytes: number): bigint {
    const { stream } = this;
    const key = this.keyOf(program);
    const module = this.find(key) ?? this.admit(key, this.nvrtc.compile(program).cubin);
    const handle = outLong((out) => {
      const status = stream.driver.cuModuleGetFunction(out, module, entry);
      if (status !== 0) throw stream.failure(status, `looking for the extern "C" kernel ${entry} of ${program.label}`);
    });
    if (sharedBytes > (this.allowances.get(handle) ?? 0)) {
      stream.cu.cuFuncSetAttribute(handle, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, sharedBytes);
      this.allowances.set(handle, sharedBytes);
    }
    return handle;
  }

  /** Compiles on another thread, so that `functionOf` need not. */
  async prepare(operator: string, program: Program): Promise<void> {
    this.stream.enter(operator);
    const key = this.keyOf(program);
    if (!this.pending.has(key) && this.find(key) === undefined) {
      const compiled = this.nvrtc.compileAsync(program).then(({ cubin }) => {
        this.stream.enter(operator);
        if (!this.loaded.has(key)) this.admit(key, cubin);
      });
      this.pending.set(
        key,
        compiled.finally(() => this.pending.delete(key)),
      );
    }
    await this.pending.get(key);
  }

  /** The options name the architecture. */
  private keyOf(program: Program | Generated): string {
    const parts = [this.nvrtc.identity, program.options, 'origin' in program ? program.origin : program.code];
    return createHash('sha256').update(JSON.stringify(parts)).digest('hex');
  }

  private find(key: string): bigint | undefined {
    const cubin = this.loaded.has(key) ? undefined : this.cache?.read(key);
    if (!cubin) return this.loaded.get(key);
    this.counts.cached++;
    return this.load(key, cubin);
  }

  private admit(key: string, cubin: Uint8Array): bigint {
    this.counts.compiled++;
    this.cache?.write(key, cubin);
    return this.load(key, cubin);
  }

  private load(key: string, cubin: Uint8Array): bigint {
    const { stream } = this;
    const module = outLong((out) => stream.cu.cuModuleLoadData(out, cubin));
    stream.onDispose(() => stream.driver.cuModuleUnload(module));
    this.loaded.set(key, module);
    return module;
  }
}
