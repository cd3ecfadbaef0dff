// Sends and receives between GPUs through NCCL, on a stream of their own.
import { type Tensor, WgopsError } from '@wgops/core';
import { argumentError, checkInteger } from '@wgops/core/internal';
import { backendOf, checkTensor, memoryOf } from '@wgops/core/kernel';
import type { StreamBackend } from './backend.js';
import type { Driver } from './driver.js';
import { checked, outInt, outLong } from './native.js';
import { describeNcclStatus, ID_BYTES, type NcclLibrary } from './nccl-library.js';
import type { Block } from './pool.js';
import { Stream } from './stream.js';

/** NCCL, for one GPU. `runWithMpi` of `@wgops/flashmask` uses it by itself. */
export interface Nccl {
  /** As in `2.28.9`. */
  readonly version: string;
  /** Names a new communicator. One rank calls this, and gives the bytes to the others. */
  uniqueId(): Uint8Array;
  /** Joins a communicator. It blocks until all ranks have. */
  connect(options: NcclOptions): NcclCommunicator;
}

/** Options of `Nccl.connect`. */
export interface NcclOptions {
  /** From `uniqueId`. */
  readonly id: Uint8Array;
  /** This rank's number, from 0. */
  readonly rank: number;
  /** The number of ranks. */
  readonly size: number;
  /**
   * Called if a queued exchange cannot complete. It should end the other ranks, which may be waiting. If it returns, the
   * communicator is aborted, and the contexts that wait for it reject everything with `COMMUNICATION`.
   */
  onFailure(error: WgopsError): void;
}

/** A tensor whose bytes are one message for each rank, end to end. */
export interface NcclMessages {
  /** Of a context on the communicator's GPU. */
  readonly tensor: Tensor;
  /** In bytes, by rank. Both ends must give the same length. */
  readonly lengths: readonly number[];
}

/** One rank of a communicator. It belongs to a GPU, and may outlive contexts. */
export interface NcclCommunicator {
  /** The `CUstream` of its transfers. */
  readonly stream: bigint;
  /**
   * Queues sends and receives of one context's tensors, after the work queued so far. The work that `meanwhile` queues runs
   * beside them, and must neither touch nor free those tensors. All later work runs after them.
   */
  exchange(sent: readonly NcclMessages[], received: readonly NcclMessages[], meanwhile?: () => void): void;
  /** Resolves when the queued exchanges have ended. */
  idle(): Promise<void>;
  /** Frees it, once every rank is idle. */
  close(): void;
}

const NCCL_UINT8 = 1;

/** How often to ask NCCL, while a transfer lasts, whether a peer or a link has failed. */
const WATCH_MS = 100;

type Calls = Record<keyof NcclLibrary['nccl'], (...args: unknown[]) => void>;

class StreamCommunicator implements NcclCommunicator {
  readonly stream: bigint;
  private readonly queue: Stream;
  private readonly handle: bigint;
  private readonly event: bigint;
  /** The contexts' streams that wait for it, once for each exchange. */
  private readonly waiting: Stream[] = [];
  private watch: NodeJS.Timeout | undefined;
  private last: Promise<void> = Promise.resolve();

  constructor(
    private readonly library: NcclLibrary,
    private readonly nccl: Calls,
    driver: Driver,
    private readonly device: number,
    private readonly options: NcclOptions,
  ) {
    const { id, rank, size } = options;
    checkInteger('NCCL', 'size', size, 1);
    checkInteger('NCCL', 'rank', rank, 0, size - 1);
    if (!(id instanceof Uint8Array && id.length === ID_BYTES)) {
      throw argumentError('INVALID_ARGUMENT', 'NCCL', 'id', `the ${ID_BYTES} bytes of uniqueId`, id);
    }
    this.queue = new Stream(driver, device, { isUrgent: true });
    this.stream = this.queue.handle;
    try {
      this.event = this.queue.createEvent();
      this.handle = outLong((out) => nccl.ncclCommInitRank(out, size, { internal: id }, rank));
    } catch (error) {
      this.queue.dispose();
      throw error;
    }
  }

  exchange(sent: readonly NcclMessages[], received: readonly NcclMessages[], meanwhile?: () => void): void {
    const { nccl, queue } = this;
    const main = this.streamOf([...sent, ...received]);
    main.enter('NCCL');
    queue.enter('NCCL');
    // The pool hands out memory in the order of the context's stream, so even a new block must wait its turn there.
    this.order(main, queue);
    // Attention fills every multiprocessor until it ends. This holds it back until NCCL's kernel is next to run.
    this.order(queue, main);
    nccl.ncclGroupStart();
    try {
      for (const messages of sent) this.post(nccl.ncclSend, messages);
      for (const messages of received) this.post(nccl.ncclRecv, messages);
    } finally {
      nccl.ncclGroupEnd();
    }
    this.startWatching(main);
    try {
      meanwhile?.();
    } finally {
      // From here on the pool may reuse the tensors' blocks.
      if (!main.end) this.order(queue, main);
    }
  }

  idle(): Promise<void> {
    return this.last;
  }

  close(): void {
    if (this.queue.end) return;
    this.queue.makeCurrent();
    this.library.nccl.ncclCommDestroy(this.handle);
    this.queue.dispose();
  }

  /** Checks the messages, since NCCL would go past a tensor's end. Gives their context's stream. */
  private streamOf(all: readonly NcclMessages[]): Stream {
    checkTensor('NCCL', 'the first tensor', all[0]?.tensor);
    const { context } = all[0].tensor;
    const backend = backendOf<StreamBackend>(context);
    if (context.backend !== 'cuda' || backend.gpu.device !== this.device) {
      const detail = `the tensors must be on GPU ${this.device}, where the communicator is, got ones on ${context.description}`;
      throw new WgopsError('CONTEXT_MISMATCH', 'NCCL', detail);
    }
    for (const { tensor, lengths } of all) {
      checkTensor('NCCL', 'each tensor', tensor, { context });
      checkInteger('NCCL', 'the number of lengths', lengths.length, this.options.size, this.options.size);
      let room = tensor.byteLength;
      for (const length of lengths) {
        checkInteger('NCCL', `each length in ${tensor}`, length, 0, room);
        room -= length;
      }
    }
    return backend.queue;
  }

  /** Makes what is queued next on `later` wait for all that is now on `earlier`. */
  private order(earlier: Stream, later: Stream): void {
    earlier.cu.cuEventRecord(this.event, earlier.handle);
    later.cu.cuStreamWaitEvent(later.handle, this.event, 0);
  }

  private post(call: Calls['ncclSend'], { tensor, lengths }: NcclMessages): void {
    let { pointer } = memoryOf<Block>(tensor);
    for (const [peer, length] of lengths.entries()) {
      if (length > 0) call(pointer, length, NCCL_UINT8, peer, this.handle, this.stream);
      pointer += BigInt(length);
    }
  }

  /** NCCL's kernels wait for a lost peer for ever, and only asking shows the error. */
  private startWatching(main: Stream): void {
    this.waiting.push(main);
    this.watch ??= setInterval(() => this.check(), WATCH_MS);
    this.last = this.queue.reached().then(() => {
      this.check();
      this.waiting.shift();
      if (this.waiting.length > 0) return;
      clearInterval(this.watch);
      this.watch = undefined;
    });
  }

  private check(): void {
    const { library, queue, handle } = this;
    if (queue.end?.code === 'COMMUNICATION' || queue.end?.code === 'DISPOSED') return;
    const status = outInt((out) => library.nccl.ncclCommGetAsyncError(handle, out));
    if (status === 0 && !queue.end) return;
    const detail = `a transfer failed: ${queue.end?.detail ?? describeNcclStatus(library, status)}`;
    const end = { code: 'COMMUNICATION', detail } as const;
    queue.end = end;
    for (const stream of this.waiting) stream.end ??= end;
    this.options.onFailure(new WgopsError(end.code, 'NCCL', detail));
    library.nccl.ncclCommAbort(handle);
  }
}

export function ncclOn(library: NcclLibrary, driver: Driver, device: number): Nccl {
  const nccl = checked(
    library.nccl,
    (status, name) => new WgopsError('COMMUNICATION', 'NCCL', `${name} gave ${describeNcclStatus(library, status)}`),
  );
  return {
    version: library.version,
    uniqueId(): Uint8Array {
      const id = new Uint8Array(ID_BYTES);
      nccl.ncclGetUniqueId(id);
      return id;
    },
    connect: (options) => new StreamCommunicator(library, nccl, driver, device, options),
  };
}
