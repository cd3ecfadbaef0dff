import type { Backend, Verdict } from './backend.js';

/** A block of memory, shared by the tensors that are handles on it. */
export interface Storage {
  readonly memory: object;
  /** What the block counts for in `liveBytes`: nothing, if it is someone else's. */
  readonly bytes: number;
  handles: number;
  /** Raised by every write after the first, so that a pullback can tell that what it saved is gone. */
  version: number;
  /** The verdict of the call that wrote the block and of all that call's ancestors. */
  verdict: Verdict;
  /** For bools that came from the host: how many there were, and how many of them true. */
  census?: { readonly size: number; readonly trueCount: number };
}

/** Counts the handles on a context's storage, and the bytes that they keep alive. */
export class Heap {
  liveBytes = 0;
  peakBytes = 0;
  private readonly live = new WeakMap<object, Storage>();

  constructor(private readonly backend: Backend) {}

  /** The storage of `memory`. A buffer that is wrapped twice has one storage, and so one version. */
  storageOf(memory: object, bytes: number): Storage {
    let storage = this.live.get(memory);
    if (!storage) {
      storage = { memory, bytes, handles: 0, version: 0, verdict: undefined };
      this.live.set(memory, storage);
      this.liveBytes += bytes;
      this.peakBytes = Math.max(this.peakBytes, this.liveBytes);
    }
    return storage;
  }

  holds(memory: object): boolean {
    return this.live.has(memory);
  }

  dropHandle(storage: Storage): void {
    if (--storage.handles > 0) return;
    this.live.delete(storage.memory);
    this.liveBytes -= storage.bytes;
    this.backend.release(storage.memory);
  }
}
