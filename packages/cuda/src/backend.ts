import { type Context, type FloatDType, type Tensor, WgopsError } from '@wgops/core';
import { argumentError } from '@wgops/core/internal';
import {
  type BorrowedMemory,
  backendOf,
  checkTensor,
  compileInWarmUp,
  type DeviceInfo,
  FLOAT_DTYPES,
  isWarmingUp,
  type Launch,
  memoryOf,
  type PendingError,
  type Shader,
  type ShaderBackend,
} from '@wgops/core/kernel';
import { Borrowings } from './borrowings.js';
import type { CubinCache } from './cubin-cache.js';
import { Cublas, type CublasLibrary, type GemmShape } from './cublas.js';
import type { Gpu } from './driver.js';
import { FaultBuffer } from './faults.js';
import { Graphs } from './graph.js';
import { type CudaKernel, type KernelLaunch, KernelRunner, type ParameterType } from './kernels.js';
import type { Search } from './libraries.js';
import { type Compilations, Modules } from './modules.js';
import { type Nccl, ncclOn } from './nccl.js';
import { loadNccl } from './nccl-library.js';
import type { Nvrtc } from './nvrtc.js';
import { type Block, Pool } from './pool.js';
import { ShaderRunner } from './shaders.js';
import { Downloader, Uploader } from './staging.js';
import type { Recording, Stream } from './stream.js';
import { encodeTensorMap, TENSOR_MAP_BYTES, type TensorMapLayout } from './tensor-map.js';

/**
 * One NVIDIA GPU, for `createContext`. Made by `openCuda`. A kernel that is keyed `'cuda'` gets it with
 * `backendOf<CudaBackend>(context)`, and so needs only this package's types.
 */
export interface CudaBackend extends ShaderBackend<object, 'cuda'> {
  /** The GPU that it runs on. */
  readonly gpu: Gpu;
  /** The `CUstream` that all its work is queued on, in the GPU's primary context. It does not wait for the default stream. */
  readonly stream: bigint;
  /** How it came by its kernels so far. */
  readonly compilations: Compilations;
  /** For kernels: queues CUDA C++, which is compiled at its first launch, or by a warm-up. */
  launchKernel<P extends Record<string, ParameterType>>(
    context: Context,
    kernel: CudaKernel<P>,
    launch: KernelLaunch<NoInfer<P>>,
  ): void;
  /** For kernels: a tensor's address, to put in a struct or to add to. It holds for this call only, and is 0 in a warm-up. */
  addressOf(tensor: Tensor): bigint;
  /** For kernels: the 128 bytes of a `CUtensorMap`, to pass as a `const __grid_constant__` struct. */
  tensorMap(tensor: Tensor, layout: TensorMapLayout): Uint8Array;
  /** For kernels: queues matrix products by cuBLASLt, with f32 sums. `out` has the operands' dtype, or f32. */
  gemm(shape: GemmShape, a: Tensor, b: Tensor, out: Tensor): void;
  /** Loads NCCL, to move tensors between this GPU and others. Throws `BACKEND_UNAVAILABLE` if it is missing or too old. */
  nccl(): Nccl;
}

/** What `openCuda` has found. */
export interface Parts {
  readonly gpu: Gpu;
  readonly description: string;
  readonly nvrtc: Nvrtc;
  readonly cublas: CublasLibrary;
  readonly cache: CubinCache | undefined;
  /** Where to look for NCCL, if it is ever wanted. */
  readonly search: Search;
}

/** Work goes to the driver as it is asked for, so all but a kernel's own faults are thrown at the call. */
export class StreamBackend implements CudaBackend, ShaderBackend<Block, 'cuda'> {
  readonly name = 'cuda';
  readonly description: string;
  /** Shaders index in 32 bits. */
  readonly maxTensorBytes: number = 2 ** 32 - 4;
  readonly info: DeviceInfo;
  readonly gpu: Gpu;
  readonly stream: bigint;
  readonly graphs: Graphs;
  private readonly pool: Pool;
  private readonly borrowings: Borrowings;
  private readonly uploader: Uploader;
  private readonly downloader: Downloader;
  private readonly faults: FaultBuffer;
  private readonly modules: Modules;
  private readonly shaders: ShaderRunner;
  private readonly kernels: KernelRunner;
  private readonly cublasLibrary: CublasLibrary;
  private readonly search: Search;
  /** Made at the first product, since its handle and workspace take time and memory. */
  private cublas: Cublas | undefined;
  private isExecuting = false;

  constructor(
    readonly queue: Stream,
    { gpu, description, nvrtc, cublas, cache, search }: Parts,
  ) {
    this.gpu = gpu;
    this.description = description;
    this.stream = queue.handle;
    this.info = {
      maxThreads: 1024,
      // A translated shader's shared memory is static.
      maxSharedBytes: 48 * 1024,
      // Half of the 4 KiB that a kernel's parameters may take.
      maxBindings: 128,
      multiprocessors: gpu.multiprocessors,
      matrixUnits: 'on CUDA, only kernels in CUDA C++ reach the tensor cores',
      isSoftware: false,
    };
    this.pool = new Pool(queue, gpu.device);
    this.borrowings = new Borrowings(queue, this.pool, gpu.device);
    this.uploader = new Uploader(queue);
    this.downloader = new Downloader(queue, this.pool);
    this.faults = new FaultBuffer(queue, this.pool, this.downloader);
    this.modules = new Modules(queue, nvrtc, cache);
    this.shaders = new ShaderRunner(queue, this.modules, this.faults, gpu.architecture);
    this.kernels = new KernelRunner(queue, this.modules, this.faults, gpu);
    this.graphs = new Graphs(queue, this.pool, this.faults);
    this.cublasLibrary = cublas;
    this.search = search;
  }

  get reservedBytes(): number {
    return this.queue.end ? 0 : this.pool.reservedBytes;
  }

  get compilations(): Compilations {
    return { ...this.modules.counts };
  }

  execute(operator: string, work: () => void): PendingError {
    this.queue.enter(operator);
    this.isExecuting = true;
    let error: PendingError;
    try {
      work();
    } finally {
      this.isExecuting = false;
      error = this.faults.takeError();
    }
    return error;
  }

  allocate(bytes: number): Block {
    return this.pool.take(bytes);
  }

  upload(words: Uint32Array): Block {
    const block = this.pool.take(words.byteLength);
    try {
      this.uploader.write(block.pointer, words);
      if (this.queue.recording) this.keepUpload(this.queue.recording, block, words.byteLength);
    } catch (error) {
      this.pool.give(block);
      throw error;
    }
    return block;
  }

  zero({ pointer }: Block, bytes: number): void {
    if (bytes === 0) return;
    this.queue.cu.cuMemsetD32Async(pointer, 0, bytes / 4, this.stream);
    this.queue.recording?.steps.push(() => this.zero({ pointer, size: 0 }, bytes));
  }

  copy(from: Block, to: Block, bytes: number): void {
    if (bytes === 0) return;
    this.queue.cu.cuMemcpyDtoDAsync(to.pointer, from.pointer, bytes, this.stream);
    this.queue.recording?.steps.push(() => this.copy(from, to, bytes));
  }

  release(block: Block): void {
    if (block.size > 0) this.pool.give(block);
    else this.borrowings.end(block);
  }

  borrow(pointer: bigint, bytes: number): BorrowedMemory<Block> {
    return this.borrowings.begin(pointer, bytes);
  }

  read({ pointer }: Block, bytes: number): Promise<Uint32Array> {
    return this.downloader.read('read', pointer, bytes);
  }

  compile(shader: Shader, operator: string): Promise<void> {
    return this.shaders.compile(shader, operator);
  }

  launch(shader: Shader, launch: Launch<Block>): void {
    this.shaders.launch(shader, launch);
  }

  launchKernel(context: Context, kernel: CudaKernel, launch: KernelLaunch<Record<string, ParameterType>>): void {
    if (this.runs('launchKernel', context)) this.kernels.launch(context, kernel, launch);
    else compileInWarmUp(context, kernel, () => this.kernels.compile(kernel));
  }

  addressOf(tensor: Tensor): bigint {
    checkTensor('addressOf', 'the tensor', tensor);
    return this.runs('addressOf', tensor.context) ? memoryOf<Block>(tensor).pointer : 0n;
  }

  tensorMap(tensor: Tensor, layout: TensorMapLayout): Uint8Array {
    checkTensor('tensorMap', 'the tensor', tensor);
    if (!this.runs('tensorMap', tensor.context)) return new Uint8Array(TENSOR_MAP_BYTES);
    return encodeTensorMap(this.queue, tensor, layout);
  }

  gemm(shape: GemmShape, a: Tensor, b: Tensor, out: Tensor): void {
    checkGemm(shape, a, b, out);
    const { accumulates } = shape;
    const multiply = (pointers?: readonly bigint[]): void => {
      this.cublas ??= new Cublas(this.queue, this.pool, this.cublasLibrary);
      this.cublas.multiply(shape, a.dtype as FloatDType, out.dtype as FloatDType, pointers);
    };
    const isEmpty = out.size === 0 || shape.inner === 0;
    if (!this.runs('gemm', a.context)) {
      if (isEmpty) return;
      compileInWarmUp(a.context, shape, async () => {
        this.queue.enter('warmUp');
        multiply();
      });
      return;
    }
    const target = memoryOf<Block>(out);
    if (isEmpty) return void (accumulates || this.zero(target, out.byteLength));
    // An odd number of halves ends in half a word, which shaders read with the rest.
    if (out.dtype !== 'f32' && out.size % 2 === 1) {
      this.zero({ pointer: target.pointer + BigInt(out.byteLength - 4), size: 0 }, 4);
    }
    const pointers = [memoryOf<Block>(a).pointer, memoryOf<Block>(b).pointer, target.pointer];
    multiply(pointers);
    this.queue.recording?.steps.push(() => multiply(pointers));
  }

  nccl(): Nccl {
    return ncclOn(loadNccl(this.search), this.queue.driver, this.gpu.device);
  }

  /** On Windows the driver holds work back until someone asks after it. */
  flush(): void {
    if (this.queue.end) return;
    this.queue.makeCurrent();
    this.queue.driver.cuStreamQuery(this.stream);
  }

  async sync(): Promise<void> {
    this.queue.enter('sync');
    await this.queue.reached();
    this.queue.enter('sync');
  }

  dispose(): void {
    this.queue.dispose();
  }

  /** The captured function may overwrite what it uploaded, so a replay restores it from a copy. */
  private keepUpload({ steps, uploads }: Recording, block: Block, bytes: number): void {
    const kept = this.pool.take(bytes);
    uploads.push(kept);
    if (bytes > 0) this.queue.cu.cuMemcpyDtoDAsync(kept.pointer, block.pointer, bytes, this.stream);
    steps.push(() => this.copy(kept, block, bytes));
  }

  /** Whether a kernel's call should take effect, as it does outside a warm-up. Throws if no kernel is running. */
  private runs(caller: string, context: Context): boolean {
    if (isWarmingUp(context)) return false;
    if (this.isExecuting && backendOf(context) === this) return true;
    throw new WgopsError(
      'INVALID_ARGUMENT',
      caller,
      "only a running kernel may call it, with its own context's tensors",
    );
  }
}

/** cuBLASLt goes by the shape alone, and a wrong one would take it out of bounds. */
function checkGemm(shape: GemmShape, a: Tensor, b: Tensor, out: Tensor): void {
  const { count, rows, columns, inner } = shape;
  checkTensor('gemm', 'a', a, { dtypes: FLOAT_DTYPES });
  checkTensor('gemm', 'b', b, { dtypes: [a.dtype], context: a.context });
  checkTensor('gemm', 'out', out, { dtypes: shape.accumulates ? ['f32'] : [a.dtype, 'f32'], context: a.context });
  const checkSize = (name: string, { size }: Tensor, least: number): void => {
    if (!(size >= least))
      throw argumentError('INVALID_SHAPE', 'gemm', `the size of ${name}`, `at least ${least}`, size);
  };
  checkSize('a', a, (shape.a.shared ? 1 : count) * rows * inner);
  checkSize('b', b, (shape.b.shared ? 1 : count) * inner * columns);
  checkSize('out', out, count * rows * columns);
}
