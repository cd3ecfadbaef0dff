// A stream, such as the one that all of a back end's kernels run on: its errors, and waiting for it.
import { type ErrorCode, WgopsError } from '@wgops/core';
import type { ErrorInfo } from '@wgops/core/kernel';
import { CUDA_ERROR_NOT_READY, CUDA_ERROR_OUT_OF_MEMORY, type Driver, describeStatus } from './driver.js';
import { checked, koffi, outInt, outLong } from './native.js';
import type { Block } from './pool.js';

const CU_STREAM_NON_BLOCKING = 1;
const CU_EVENT_DISABLE_TIMING = 2;
/** The driver clamps it to the GPU's range. */
const HIGHEST_PRIORITY = -100;

/** A wait asks the driver at every turn of the event loop, until a timer's millisecond is only 1% of it. */
const EAGER_POLLING_MS = 100;

/** The context that we last made current on this thread. */
let current: bigint | undefined;

/** Page-locked host memory, which the GPU copies to and from without the host's help. */
export interface Pinned {
  readonly address: bigint;
  readonly words: Uint32Array;
}

/** What it takes to queue a function's work again. */
export interface Recording {
  /** Each repeats one launch, copy or fill. */
  readonly steps: (() => void)[];
  /** Each claims one launch's fault record. */
  readonly claims: (() => void)[];
  /** Blocks that keep what was uploaded. */
  readonly uploads: Block[];
}

interface Wait {
  readonly event: bigint;
  resolve(): void;
}

/** An error's message without its operator, to report it under another. */
export function detailOf({ message, operator }: WgopsError): string {
  return message.slice(`${operator}: `.length);
}

export class Stream {
  readonly handle: bigint;
  /** The driver's functions, throwing `failure`. */
  readonly cu: Record<keyof Driver, (...args: unknown[]) => void>;
  /** The name that errors start with. */
  operator = 'openCuda';
  /** Set once nothing more can run. */
  end: ErrorInfo | undefined;
  /** There while a function is being captured. */
  recording: Recording | undefined;
  private readonly context: bigint;
  /** In the stream's order. */
  private readonly waits: Wait[] = [];
  private readonly idleEvents: bigint[] = [];
  private readonly cleanUps: (() => void)[] = [];

  constructor(
    readonly driver: Driver,
    device: number,
    { isUrgent = false }: { readonly isUrgent?: boolean } = {},
  ) {
    const cu = checked(driver, (status, name) => this.failure(status, name));
    this.cu = cu;
    // The primary context is the one that cuBLASLt, NCCL and the CUDA runtime use. We keep it until the process ends.
    const ordinal = outInt((out) => cu.cuDeviceGet(out, device));
    this.context = outLong((out) => cu.cuDevicePrimaryCtxRetain(out, ordinal));
    current = undefined;
    this.makeCurrent();
    const priority = isUrgent ? HIGHEST_PRIORITY : 0;
    this.handle = outLong((out) => cu.cuStreamCreateWithPriority(out, CU_STREAM_NON_BLOCKING, priority));
  }

  /** Comes before any use of the driver, and again after an `await`. Throws if nothing more can run. */
  enter(operator: string): void {
    if (this.end) throw new WgopsError(this.end.code, operator, this.end.detail);
    this.operator = operator;
    this.makeCurrent();
  }

  makeCurrent(): void {
    if (current === this.context) return;
    this.driver.cuCtxSetCurrent(this.context);
    current = this.context;
  }

  /** The error for a status that one of the driver's functions gave. */
  failure(status: number, name: string): WgopsError {
    const code = status === CUDA_ERROR_OUT_OF_MEMORY ? 'OUT_OF_MEMORY' : 'DEVICE_ERROR';
    return this.error(code, `${name} gave ${describeStatus(this.driver, status)}`);
  }

  /**
   * The error of a call that failed, or `DEVICE_LOST` if the cause is an earlier kernel. Such an error is sticky: the
   * driver gives it for everything from then on, so a harmless question tells it from the others.
   */
  error(code: ErrorCode, detail: string): WgopsError {
    const status = this.end || !this.handle ? 0 : this.driver.cuStreamQuery(this.handle);
    if (status !== 0 && status !== CUDA_ERROR_NOT_READY) this.lose(status);
    return new WgopsError(this.end?.code ?? code, this.operator, this.end?.detail ?? detail);
  }

  /** Resolves when the work queued so far is done, or can never be. The `enter` that follows tells which. */
  reached(): Promise<void> {
    const event = this.idleEvents.pop() ?? this.createEvent();
    this.cu.cuEventRecord(event, this.handle);
    return new Promise((resolve) => {
      if (this.waits.push({ event, resolve }) === 1) this.pollLater(performance.now());
    });
  }

  /** An event that lasts as long as the stream. */
  createEvent(): bigint {
    const event = outLong((out) => this.cu.cuEventCreate(out, CU_EVENT_DISABLE_TIMING));
    this.onDispose(() => this.driver.cuEventDestroy(event));
    return event;
  }

  /** Memory that lasts as long as the stream. Touch it only after `enter`, which throws once it is freed. */
  pin(bytes: number): Pinned {
    const address = outLong((out) => this.cu.cuMemHostAlloc(out, bytes, 0));
    this.onDispose(() => this.driver.cuMemFreeHost(address));
    return { address, words: new Uint32Array(koffi().view(address, bytes)) };
  }

  /** `cleanUp` runs once the stream is idle, before those that were given earlier. It must not throw. */
  onDispose(cleanUp: () => void): void {
    this.cleanUps.push(cleanUp);
  }

  dispose(): void {
    if (this.end?.code === 'DISPOSED') return;
    this.end = { code: 'DISPOSED', detail: 'the context was disposed before the work was done' };
    this.makeCurrent();
    // Queued work may still use pinned memory and modules.
    this.driver.cuStreamSynchronize(this.handle);
    for (const cleanUp of this.cleanUps.splice(0).reverse()) cleanUp();
    this.driver.cuStreamDestroy(this.handle);
  }

  private lose(status: number): void {
    const detail = `the GPU's context is lost to ${describeStatus(this.driver, status)}. Only a new process gets another`;
    this.end = { code: 'DEVICE_LOST', detail };
  }

  /** Blocking on a thread of Node's pool would starve the compiler and file I/O, and could hold up the process's exit. */
  private pollLater(since: number): void {
    if (performance.now() - since < EAGER_POLLING_MS) setImmediate(() => this.poll(since));
    else setTimeout(() => this.poll(since), 1);
  }

  private poll(since: number): void {
    if (!this.end) this.makeCurrent();
    let done = 0;
    for (; done < this.waits.length; done++) {
      const status = this.end ? 0 : this.driver.cuEventQuery(this.waits[done].event);
      if (status === CUDA_ERROR_NOT_READY) break;
      if (status !== 0) this.lose(status);
    }
    for (const { event, resolve } of this.waits.splice(0, done)) {
      this.idleEvents.push(event);
      resolve();
    }
    if (this.waits.length > 0) this.pollLater(done > 0 ? performance.now() : since);
  }
}
