import type { Backend, PendingError } from './backend.js';
import { CpuBackend } from './cpu/backend.js';

/** A block of memory, shared by the tensors that are handles on it. */
export interface Storage {
  readonly memory: object;
  /** What the block counts for in `liveBytes`: nothing, if it is someone else's. */
  readonly bytes: number;
  handles: number;
  /** Raised by every write after the first, so that a pullback can tell that what it saved is gone. */
  version: number;
  /** The first error of the call that wrote the block, or of any call that its inputs came from. */
  pendingError: PendingError;
  /** Absent once other code may hold the block's buffer, and use it when no tensor is left. */
  sentinel: Sentinel | undefined;
  /** For bools that came from the host: how many there were, and how many of them true. */
  boolCounts?: { readonly size: number; readonly trueCount: number };
}

/** Stands for the block of a tensor that a warm-up makes. */
export class Placeholder {}

/** What the finalizer needs to free a block. It must not lead to the storage, which could then never be collected. */
interface Block {
  memory: object | undefined;
  bytes: number;
}

/**
 * Stands for a storage in the `FinalizationRegistry`. Only the storage holds it, so they are collected together.
 * Registering is slow beside a small call, so the sentinel of a freed storage stays registered, and serves the next.
 */
interface Sentinel {
  readonly block: Block;
}

/** Counts the handles on a context's storage and the bytes that they keep alive, and frees what no handle leads to. */
export class Heap {
  liveBytes = 0;
  peakBytes = 0;
  reclaimedBytes = 0;
  /** The storage of each buffer that was handed out or wrapped. */
  private readonly shared = new WeakMap<object, Storage>();
  private readonly spareSentinels: Sentinel[] = [];
  private readonly registry = new FinalizationRegistry<Block>((block) => this.reclaim(block));
  private disposed = false;

  constructor(private readonly backend: Backend) {}

  /** The storage of a block that the back end has just given. */
  adopt(memory: object, bytes: number): Storage {
    const sentinel = this.spareSentinels.pop() ?? this.createSentinel();
    // The collector frees the CPU's arrays itself, even in a loop that never yields to a finalizer.
    sentinel.block.memory = this.backend instanceof CpuBackend ? undefined : memory;
    sentinel.block.bytes = bytes;
    this.liveBytes += bytes;
    this.peakBytes = Math.max(this.peakBytes, this.liveBytes);
    return { memory, bytes, handles: 0, version: 0, pendingError: undefined, sentinel };
  }

  /** The storage of a buffer to be wrapped. A buffer that is wrapped twice has one storage, and so one version. */
  borrow(memory: object): Storage {
    const fresh = { memory, bytes: 0, handles: 0, version: 0, pendingError: undefined, sentinel: undefined };
    const storage = this.shared.get(memory) ?? fresh;
    this.share(storage);
    return storage;
  }

  /** Notes that other code has the storage's buffer. From now on only `dispose` frees it. */
  share(storage: Storage): void {
    this.retireSentinel(storage);
    this.shared.set(storage.memory, storage);
  }

  /** Whether `memory` is that of a live tensor whose buffer other code has. */
  isShared(memory: object): boolean {
    return this.shared.has(memory);
  }

  dropHandle(storage: Storage): void {
    if (--storage.handles > 0) return;
    if (storage.sentinel) this.retireSentinel(storage);
    else this.shared.delete(storage.memory);
    this.liveBytes -= storage.bytes;
    if (!(storage.memory instanceof Placeholder)) this.backend.release(storage.memory);
  }

  /** Ends reclaiming: the back end is about to free everything. */
  dispose(): void {
    this.disposed = true;
  }

  private createSentinel(): Sentinel {
    const sentinel = { block: { memory: undefined, bytes: 0 } };
    this.registry.register(sentinel, sentinel.block);
    return sentinel;
  }

  private retireSentinel(storage: Storage): void {
    const { sentinel } = storage;
    if (!sentinel) return;
    storage.sentinel = undefined;
    sentinel.block.memory = undefined;
    this.spareSentinels.push(sentinel);
  }

  private reclaim({ memory, bytes }: Block): void {
    if (this.disposed) return;
    this.liveBytes -= bytes;
    this.reclaimedBytes += bytes;
    if (memory) this.backend.release(memory);
  }
}
