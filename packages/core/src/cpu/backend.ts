import type { Backend, PendingError } from '../backend.js';
import { type ErrorCode, WgopsError } from '../errors.js';

/** Runs kernels in JavaScript, at once, on typed arrays. */
export class CpuBackend implements Backend<Uint32Array, 'cpu'> {
  readonly name = 'cpu';
  readonly description = 'CPU (JavaScript)';
  readonly maxTensorBytes: number = 2 ** 32 - 4;
  private operator = '';
  private fault: Error | undefined;

  execute(operator: string, work: () => void): PendingError {
    this.operator = operator;
    this.fault = undefined;
    work();
    return this.fault && Promise.resolve(this.fault);
  }

  /** Marks the running call's results as faulty. */
  raise(code: ErrorCode, detail: string): void {
    this.fault ??= new WgopsError(code, this.operator, detail);
  }

  allocate(bytes: number): Uint32Array {
    try {
      return new Uint32Array(bytes / 4);
    } catch (cause) {
      throw new WgopsError('OUT_OF_MEMORY', this.operator, `could not allocate ${bytes} bytes`, { cause });
    }
  }

  upload(words: Uint32Array): Uint32Array {
    return words;
  }

  zero(memory: Uint32Array, bytes: number): void {
    memory.fill(0, 0, bytes / 4);
  }

  copy(from: Uint32Array, to: Uint32Array, bytes: number): void {
    to.set(from.subarray(0, bytes / 4));
  }

  async read(memory: Uint32Array, bytes: number): Promise<Uint32Array> {
    return memory.slice(0, bytes / 4);
  }

  // Nothing is queued, and the garbage collector frees the arrays.
  release(): void {}
  flush(): void {}
  async sync(): Promise<void> {}
  dispose(): void {}
}
