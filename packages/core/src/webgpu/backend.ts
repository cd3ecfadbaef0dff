import { type Backend, mergeVerdicts, type Verdict } from '../backend.js';
import { argumentError, WgopsError } from '../errors.js';
import { findMatrixUnits, type MatrixUnits } from '../kernel/matrix.js';
import type { Shader } from '../kernel/shader.js';
import { COPY_DST, COPY_SRC, MAP_MODE_READ, MAP_READ, STORAGE } from './flags.js';
import { PipelineCache } from './pipelines.js';
import { BufferPool, type GpuMemory } from './pool.js';
import { type Problem, Proof, prove, watch } from './proof.js';
import { Call, CallQueue } from './queue.js';

export type { GpuMemory };

/** The start of a block, bound to a shader. */
export interface BoundMemory {
  readonly memory: GpuMemory;
  readonly bytes: number;
}

/** Runs kernels as WebGPU compute shaders. */
export class WebGpuBackend implements Backend<GpuMemory, 'webgpu'> {
  readonly name = 'webgpu';
  readonly description: string;
  readonly maxTensorBytes: number;
  private readonly queue: CallQueue;
  private readonly pool: BufferPool;
  private readonly pipelines: PipelineCache;
  private readonly known = new WeakMap<GPUBuffer, GpuMemory>();
  /** The call being recorded, and what its shaders will have to say about their data. */
  private call = new Call();
  private operator = '';
  private reports: ((operator: string) => Verdict)[] = [];
  /** Set once nothing more can run. */
  private end: Problem | undefined;

  private constructor(
    readonly device: GPUDevice,
    /** The device's matrix units, or why it has none that we can use. */
    readonly matrixUnits: MatrixUnits | string,
    private readonly owned: boolean,
  ) {
    const { adapterInfo: info, limits } = device;
    const names = [info?.vendor, info?.architecture, info?.device, info?.description];
    this.description = [...new Set(names.filter(Boolean))].join(', ') || 'a WebGPU device';
    this.maxTensorBytes =
      4 * Math.floor(Math.min(limits.maxBufferSize, limits.maxStorageBufferBindingSize, 2 ** 32 - 1) / 4);
    this.queue = new CallQueue(device);
    this.pool = new BufferPool(device, limits.maxBufferSize, (buffer) => this.queue.retire(buffer));
    this.pipelines = new PipelineCache(device);
    device.lost.then(({ message }) => {
      this.end ??= { code: 'DEVICE_LOST', detail: `the device was lost (${message}); make a new context` };
    });
  }

  static async open(device: GPUDevice, { owned }: { owned: boolean }): Promise<WebGpuBackend> {
    return new WebGpuBackend(device, await findMatrixUnits(device), owned);
  }

  get reservedBytes(): number {
    return this.pool.reservedBytes;
  }

  execute(operator: string, work: () => void): Verdict {
    const call = new Call();
    this.call = call;
    this.operator = operator;
    this.reports = [];
    work();
    this.queue.push(call);
    const submitted = call.outcome.then((problem) => this.explain(operator, problem));
    return mergeVerdicts([submitted, ...this.reports.map((report) => report(operator))]);
  }

  allocate(bytes: number): GpuMemory {
    return this.use(this.pool.take(bytes));
  }

  upload(words: Uint32Array<ArrayBuffer>): GpuMemory {
    // The write overtakes the batch being gathered, so it must not land in a buffer which that batch uses.
    const memory = this.use(this.pool.take(words.byteLength, this.queue.batch - 1));
    const written = watch(this.device, () => this.device.queue.writeBuffer(memory.buffer, 0, words));
    this.call.dependOn(new Proof(written));
    return memory;
  }

  zero(memory: GpuMemory, bytes: number): void {
    const { buffer } = this.use(memory);
    this.call.steps.push((encoder) => encoder.clearBuffer(buffer, 0, bytes));
  }

  copy(from: GpuMemory, to: GpuMemory, bytes: number): void {
    checkUsage(from.buffer, COPY_SRC, this.operator, 'COPY_SRC to be copied');
    checkUsage(to.buffer, COPY_DST, this.operator, 'COPY_DST to be updated in place');
    this.queueCopy(this.use(from).buffer, this.use(to).buffer, bytes);
  }

  release(memory: GpuMemory): void {
    if (memory.proof) this.pool.give(memory);
  }

  async read(memory: GpuMemory, bytes: number): Promise<Uint32Array> {
    let collect!: (operator: string) => Promise<Uint32Array>;
    this.execute('read', () => {
      collect = this.download(memory, bytes);
    });
    return collect('read');
  }

  /** Queues a shader on `grid` workgroups. */
  launch(shader: Shader, uniforms: Uint32Array, bound: readonly BoundMemory[], grid: readonly [number, number]): void {
    const pipeline = this.pipelines.get(shader);
    this.call.dependOn(pipeline.proof);
    const bindings = bound.map(({ memory, bytes }) => {
      const { buffer, size } = this.use(memory);
      this.call.boundBytes += bytes;
      // WebGPU refuses a binding shorter than one element of its array, even if the shader never reads it.
      return { buffer, size: Math.min(Math.max(bytes, 16), size - (size % 4)) };
    });
    const ids = bound.map(({ memory }, at) => `${memory.id}:${bindings[at].size}`);
    const key = this.call.borrows ? undefined : `${pipeline.id} ${ids}`;
    this.call.steps.push({ pipeline, uniforms, bindings, key, grid });
  }

  /** Reads a block back after the steps so far. What `judge` finds in it becomes the running call's fault. */
  report({ memory, bytes }: BoundMemory, judge: (words: Uint32Array) => Problem | undefined): void {
    const collect = this.download(memory, bytes);
    this.reports.push((operator) =>
      collect(operator).then(
        (words) => this.explain(operator, judge(words)),
        (error: Error) => error,
      ),
    );
  }

  /** Memory on a buffer that someone else owns. */
  borrow(buffer: GPUBuffer, bytes: number): GpuMemory {
    if (typeof buffer?.mapAsync !== 'function') {
      throw argumentError('INVALID_ARGUMENT', 'wrap', 'buffer', 'a GPUBuffer', buffer);
    }
    checkUsage(buffer, STORAGE, 'wrap', 'STORAGE');
    if (buffer.size < bytes) {
      throw argumentError('INVALID_SHAPE', 'wrap', "the buffer's size", `at least ${bytes} bytes`, buffer.size);
    }
    const memory = this.known.get(buffer) ?? { buffer, size: buffer.size, lastBatch: 0 };
    this.known.set(buffer, memory);
    return memory;
  }

  flush(): void {
    this.queue.flush();
  }

  async sync(): Promise<void> {
    await this.queue.drain();
    await this.device.queue.onSubmittedWorkDone().catch(() => {});
    const error = this.explain('sync', undefined);
    if (error) throw error;
  }

  dispose(): void {
    this.end = { code: 'DISPOSED', detail: 'the context was disposed before the work was done' };
    this.pool.dispose();
    this.queue.dispose();
    if (this.owned) this.device.destroy();
  }

  private use(memory: GpuMemory): GpuMemory {
    memory.lastBatch = this.queue.batch;
    this.known.set(memory.buffer, memory);
    if (memory.proof) this.call.dependOn(memory.proof);
    else this.call.borrows = true;
    return memory;
  }

  private queueCopy(from: GPUBuffer, to: GPUBuffer, bytes: number): void {
    this.call.steps.push((encoder) => encoder.copyBufferToBuffer(from, 0, to, 0, bytes));
  }

  /** Queues a copy that the host can map, and returns the function that waits for it. */
  private download(memory: GpuMemory, bytes: number): (operator: string) => Promise<Uint32Array> {
    const { device, call } = this;
    checkUsage(memory.buffer, COPY_SRC, 'read', 'COPY_SRC to be read');
    const { value: staging, proof } = prove(device, () =>
      device.createBuffer({ size: bytes, usage: MAP_READ | COPY_DST }),
    );
    call.dependOn(proof);
    this.queueCopy(this.use(memory).buffer, staging, bytes);
    return async (operator) => {
      try {
        const problem = (await call.outcome) ?? (await this.map(staging));
        const error = this.explain(operator, problem);
        if (error) throw error;
        return new Uint32Array(staging.getMappedRange().slice(0));
      } finally {
        staging.destroy();
      }
    };
  }

  private async map(staging: GPUBuffer): Promise<Problem | undefined> {
    try {
      await staging.mapAsync(MAP_MODE_READ);
    } catch (error) {
      // A valid buffer fails to map only when the device has gone, which may not have been announced yet.
      return { code: 'DEVICE_LOST', detail: `the device was lost (${(error as Error).message}); make a new context` };
    }
  }

  private explain(operator: string, problem: Problem | undefined): Error | undefined {
    const cause = this.end ?? problem;
    return cause && new WgopsError(cause.code, operator, cause.detail);
  }
}

/** Only a wrapped buffer can fail this: the pool's have every usage. */
function checkUsage({ usage }: GPUBuffer, flag: number, operator: string, need: string): void {
  if (usage & flag) return;
  throw argumentError('INVALID_ARGUMENT', operator, "a wrapped buffer's usage", `a set of flags with ${need}`, usage);
}

/** Throws unless `backend` is WebGPU's. */
export function webgpuBackendOf(operator: string, backend: Backend): WebGpuBackend {
  if (backend.name === 'webgpu') return backend as WebGpuBackend;
  throw argumentError('INVALID_ARGUMENT', operator, "the context's back end", '"webgpu"', backend.name);
}
