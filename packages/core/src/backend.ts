/** `undefined` if a call is known to have succeeded, or else a promise of its error, if any. It never rejects. */
export type PendingError = Promise<Error | undefined> | undefined;

/**
 * Where tensors live and kernels run. `Memory` is the back end's handle on a block; kernels get it from `memoryOf`.
 * Work must take effect in the order it was asked for. Every size is a multiple of four bytes, and may be zero.
 */
export interface Backend<Memory extends object = object, Name extends string = string> {
  /** The first part of every kernel's key. */
  readonly name: Name;
  /** The device, in words for people. */
  readonly description: string;
  /** The size of the largest tensor. */
  readonly maxTensorBytes: number;
  /** Bytes taken from the device, if the back end keeps freed blocks for reuse. */
  readonly reservedBytes?: number;
  /**
   * Runs `work`, which makes one call of `operator`. Kernels, `allocate`, `upload`, `zero` and `copy` run only
   * inside it. If `work` throws, what it queued may be dropped. Calls of `execute` are never nested.
   */
  execute(operator: string, work: () => void): PendingError;
  /** A block with any contents. */
  allocate(bytes: number): Memory;
  /** A block that holds `words`. The back end may keep the array. */
  upload(words: Uint32Array<ArrayBuffer>): Memory;
  /** Fills the start of a block with zeros. */
  zero(memory: Memory, bytes: number): void;
  /** Copies the start of one block to another. */
  copy(from: Memory, to: Memory, bytes: number): void;
  /** Takes a block back. Work that is already queued may still use it. */
  release(memory: Memory): void;
  /** A copy of the block's start, as it is after the work queued so far and before any queued later. */
  read(memory: Memory, bytes: number): Promise<Uint32Array>;
  /** Throws if `copy` would refuse to write to this block, so that a call can fail before it queues anything. */
  checkCopyTarget?(operator: string, memory: Memory): void;
  /** Hands all queued work to the device. */
  flush(): void;
  /** Resolves when all queued work is done. */
  sync(): Promise<void>;
  /** Frees everything. */
  dispose(): void;
}

/** The first error of the two, if either has one. */
export function firstError(first: PendingError, second: PendingError): PendingError {
  if (!first || !second || first === second) return first ?? second;
  return first.then((fault) => fault ?? second);
}
