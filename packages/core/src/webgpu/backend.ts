import type { PendingError } from '../backend.js';
import type { ErrorInfo } from '../errors.js';
import { argumentError, describeValue, WgopsError } from '../errors.js';
import type { BorrowedMemory, WebGpuInterop } from '../interop.js';
import type { MatrixUnits } from '../kernel/matrix.js';
import type { Shader } from '../kernel/shader.js';
import type { DeviceInfo, Launch, ShaderBackend } from '../shader-backend.js';
import type { GridLaunch } from './encoder.js';
import { COPY_DST, COPY_SRC, MAP_READ, STORAGE } from './flags.js';
import { findMatrixUnits } from './matrix-units.js';
import { PipelineCache } from './pipelines.js';
import { BufferPool, type GpuMemory } from './pool.js';
import { Call, CallQueue, type Status } from './queue.js';
import { LossProbe, lossOf, readMapped } from './staging.js';
import { captureError, createValidated, Validation } from './validation.js';
import { GRID_WIDTH, groupsPerRange, maxSubmissionFlops } from './watchdog.js';

/** Runs kernels as WebGPU compute shaders. */
export class WebGpuBackend implements ShaderBackend<GpuMemory, 'webgpu'>, WebGpuInterop {
  readonly name = 'webgpu';
  readonly description: string;
  readonly maxTensorBytes: number;
  readonly info: DeviceInfo;
  /** Longer launches are cut into ranges of workgroups. Tests lower it. */
  maxSubmissionFlops: number;
  private readonly queue: CallQueue;
  private readonly pool: BufferPool;
  private readonly pipelines: PipelineCache;
  private readonly lossProbe: LossProbe;
  private readonly borrowed = new WeakMap<GPUBuffer, GpuMemory>();
  /** The call being recorded. */
  private call = new Call();
  private operator = '';
  /** The last call's status. Merged calls share one, and so share a pending error for each operator. */
  private status: Status | undefined;
  private readonly pendingErrors = new Map<string, PendingError>();
  /** Set once the device is lost or the context disposed. */
  private fatal: ErrorInfo | undefined;

  private constructor(
    readonly device: GPUDevice,
    matrixUnits: MatrixUnits | string,
    private readonly owned: boolean,
  ) {
    const { adapterInfo: info, limits } = device;
    const names = [info?.vendor, info?.architecture, info?.device, info?.description];
    this.description = [...new Set(names.filter(Boolean))].join(', ') || 'a WebGPU device';
    this.maxTensorBytes =
      4 * Math.floor(Math.min(limits.maxBufferSize, limits.maxStorageBufferBindingSize, 2 ** 32 - 1) / 4);
    this.info = {
      maxThreads: Math.min(limits.maxComputeInvocationsPerWorkgroup, limits.maxComputeWorkgroupSizeX),
      maxSharedBytes: limits.maxComputeWorkgroupStorageSize,
      maxBindings: limits.maxStorageBuffersPerShaderStage,
      matrixUnits,
      isSoftware: info?.isFallbackAdapter === true,
    };
    this.maxSubmissionFlops = maxSubmissionFlops(info, matrixUnits);
    this.queue = new CallQueue(device, () => this.pool.tick());
    this.pool = new BufferPool(device, limits.maxBufferSize, this.queue);
    this.pipelines = new PipelineCache(device);
    this.lossProbe = new LossProbe(device);
    device.lost.then((info) => {
      this.fatal ??= lossOf(info);
    });
  }

  static async open(device: GPUDevice, { owned }: { owned: boolean }): Promise<WebGpuBackend> {
    const matrixUnits = await findMatrixUnits(device);
    const { value: backend, validation } = createValidated(device, () => new WebGpuBackend(device, matrixUnits, owned));
    await validation.settled;
    if (!validation.error) return backend;
    backend?.dispose();
    throw new WgopsError(validation.error.code, 'createContext', validation.error.detail);
  }

  get reservedBytes(): number {
    return this.pool.reservedBytes;
  }

  execute(operator: string, work: () => void): PendingError {
    const call = new Call();
    this.call = call;
    this.operator = operator;
    work();
    const canFault = call.steps.filter((step): step is GridLaunch => typeof step !== 'function' && !!step.fault);
    const status = this.queue.push(call);
    if (status !== this.status) this.pendingErrors.clear();
    this.status = status;
    let pendingError = this.pendingErrors.get(operator);
    if (!pendingError) {
      pendingError = status.then((error) => this.toError(operator, error));
      this.pendingErrors.set(operator, pendingError);
    }
    for (const launch of canFault) {
      pendingError = pendingError.then(async (error) => error ?? this.toError(operator, await launch.raised));
    }
    return pendingError;
  }

  allocate(bytes: number): GpuMemory {
    return this.use(this.pool.take(bytes));
  }

  upload(words: Uint32Array<ArrayBuffer>): GpuMemory {
    // The write runs before the batch being gathered, so it must not land in a buffer which that batch uses.
    const memory = this.use(this.pool.take(words.byteLength, true));
    // Deno panics on an empty write.
    if (words.length === 0) return memory;
    const written = captureError(this.device, () => this.device.queue.writeBuffer(memory.buffer, 0, words));
    this.call.dependOn(new Validation(written));
    return memory;
  }

  zero(memory: GpuMemory, bytes: number): void {
    checkUsage(memory.buffer, 'COPY_DST', this.operator, 'to be cleared');
    const { buffer } = this.use(memory);
    this.call.steps.push((encoder) => encoder.clearBuffer(buffer, 0, bytes));
  }

  copy(from: GpuMemory, to: GpuMemory, bytes: number): void {
    checkUsage(from.buffer, 'COPY_SRC', this.operator, 'to be copied');
    this.checkCopyTarget(this.operator, to);
    this.queueCopy(this.use(from).buffer, this.use(to).buffer, bytes);
  }

  checkCopyTarget(operator: string, memory: GpuMemory): void {
    checkUsage(memory.buffer, 'COPY_DST', operator, 'to be updated in place');
  }

  release(memory: GpuMemory): void {
    if (memory.validation) this.pool.give(memory);
  }

  async read(memory: GpuMemory, bytes: number): Promise<Uint32Array> {
    const { device } = this;
    checkUsage(memory.buffer, 'COPY_SRC', 'read', 'to be read');
    const { value: staging, validation } = createValidated(device, () =>
      device.createBuffer({ size: bytes, usage: MAP_READ | COPY_DST }),
    );
    try {
      const failure = await this.execute('read', () => {
        this.call.dependOn(validation);
        this.queueCopy(this.use(memory).buffer, staging, bytes);
      });
      if (failure) throw failure;
      const words = await readMapped(staging, bytes);
      const error = this.toError('read', words instanceof Uint32Array ? undefined : words);
      if (error) throw error;
      return words as Uint32Array;
    } finally {
      staging.destroy();
    }
  }

  async compile(shader: Shader, operator: string): Promise<void> {
    const { validation } = this.pipelines.get(shader);
    await validation.settled;
    const error = this.toError(this.fatal ? 'warmUp' : operator, validation.error);
    if (error) throw error;
  }

  launch(shader: Shader, { buffers, uniforms, groups, flopsPerGroup, movedBytes, fault }: Launch<GpuMemory>): void {
    const pipeline = this.pipelines.get(shader);
    this.call.dependOn(pipeline.validation);
    for (const { memory, bytes } of buffers) {
      this.use(memory);
      if (movedBytes === undefined) this.call.movedBytes += bytes;
    }
    this.call.movedBytes += movedBytes ?? 0;
    const range = groupsPerRange(groups, flopsPerGroup, this.maxSubmissionFlops);
    for (let baseGroup = 0; baseGroup < groups; baseGroup += range) {
      const count = Math.min(range, groups - baseGroup);
      const rows = Math.ceil(count / GRID_WIDTH);
      const words = count === groups ? uniforms : uniforms.slice();
      words.push(groups, baseGroup);
      const [columns, load] = [Math.ceil(count / rows), (count * flopsPerGroup) / this.maxSubmissionFlops];
      this.call.steps.push({ pipeline, uniforms: words, buffers, columns, rows, load, fault, raised: undefined });
    }
  }

  /** Memory on a buffer that someone else owns. */
  borrow(buffer: GPUBuffer, bytes: number): BorrowedMemory<GpuMemory> {
    if (typeof buffer?.mapAsync !== 'function') {
      throw argumentError('INVALID_ARGUMENT', 'wrap', 'buffer', 'a GPUBuffer', buffer);
    }
    checkUsage(buffer, 'STORAGE', 'wrap', 'to hold a tensor');
    if (buffer.size < bytes) {
      const argument = `the size of ${nameOf(buffer)}`;
      throw argumentError('INVALID_SHAPE', 'wrap', argument, `at least ${bytes} bytes`, buffer.size);
    }
    const pooled = this.pool.memoryOn(buffer);
    if (pooled) return { memory: pooled, isAllocated: true };
    const memory = this.borrowed.get(buffer) ?? { buffer, size: buffer.size, lastBatch: 0 };
    this.borrowed.set(buffer, memory);
    return { memory, isAllocated: false };
  }

  flush(): void {
    this.queue.flush();
  }

  async sync(): Promise<void> {
    await this.queue.drain();
    await this.device.queue.onSubmittedWorkDone().catch(() => {});
    const error = this.toError('sync', await this.lossProbe.check());
    if (error) throw error;
  }

  dispose(): void {
    this.fatal = { code: 'DISPOSED', detail: 'the context was disposed before the work was done' };
    this.pool.dispose();
    this.queue.dispose();
    this.lossProbe.dispose();
    if (this.owned) this.device.destroy();
  }

  private use(memory: GpuMemory): GpuMemory {
    memory.lastBatch = this.queue.batch;
    if (memory.validation) this.call.dependOn(memory.validation);
    else this.call.borrows = true;
    return memory;
  }

  private queueCopy(from: GPUBuffer, to: GPUBuffer, bytes: number): void {
    this.call.steps.push((encoder) => encoder.copyBufferToBuffer(from, 0, to, 0, bytes));
  }

  private toError(operator: string, error: ErrorInfo | undefined): Error | undefined {
    const cause = this.fatal ?? error;
    return cause && new WgopsError(cause.code, operator, cause.detail);
  }
}

const USAGES = { STORAGE, COPY_SRC, COPY_DST };

/** A call may wrap many buffers, and only their labels tell them apart. */
function nameOf({ label }: GPUBuffer): string {
  return label ? `the wrapped buffer ${describeValue(label)}` : 'a wrapped buffer';
}

/** Only a wrapped buffer can fail this: the pool's have every usage. */
function checkUsage(buffer: GPUBuffer, flag: keyof typeof USAGES, operator: string, purpose: string): void {
  const { usage } = buffer;
  if (usage & USAGES[flag]) return;
  const detail = `${nameOf(buffer)} must have the usage ${flag} ${purpose}, got 0x${usage.toString(16)}`;
  throw new WgopsError('INVALID_ARGUMENT', operator, detail);
}
