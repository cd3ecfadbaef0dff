/**
 * How a call turned out: `undefined` if it is known to be sound, or else a promise of the fault that it met,
 * if any. The promise never rejects.
 */
export type Verdict = Promise<Error | undefined> | undefined;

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
  execute(operator: string, work: () => void): Verdict;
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
  /**
   * For a back end that compiles kernels. It runs `work` at once, and lets none of its calls take effect; then it
   * compiles what they would have run. Without this method, `ctx.warmUp` checks its calls and runs no kernel.
   */
  warmUp?(work: () => void): Promise<void>;
  /** Hands all queued work to the device. */
  flush(): void;
  /** Resolves when all queued work is done. */
  sync(): Promise<void>;
  /** Frees everything. */
  dispose(): void;
}

/** One verdict for two: the first fault among them. */
export function mergeVerdicts(first: Verdict, second: Verdict): Verdict {
  if (!first || !second || first === second) return first ?? second;
  return first.then((fault) => fault ?? second);
}
