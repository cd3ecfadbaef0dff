import type { Context } from './context.js';
import type { Tensor } from './tensor.js';

const MAX_ENTRIES = 64;
const MAX_BYTES = 128 * 2 ** 20;

/** Tensors derived from immutable host values, the least recently used first. No scope frees them. */
export class TensorCache {
  private readonly entries = new Map<string, Tensor>();
  /** The last of the entries. Every layer asks for the same one, and moving an entry is slow. */
  private latest: Tensor | undefined;

  get bytes(): number {
    return [...this.entries.values()].reduce((sum, tensor) => sum + tensor.byteLength, 0);
  }

  /** The cache's own handle on the tensor for `key`. */
  lookUp(key: string, make: () => Tensor): Tensor {
    const tensor = this.entries.get(key) ?? this.insert(key, make());
    if (tensor === this.latest) return tensor;
    this.entries.delete(key);
    this.entries.set(key, tensor);
    this.latest = tensor;
    return tensor;
  }

  private insert(key: string, tensor: Tensor): Tensor {
    for (const oldest of this.entries.keys()) {
      if (this.entries.size < MAX_ENTRIES && this.bytes + tensor.byteLength <= MAX_BYTES) break;
      this.evict(oldest);
    }
    // One failed allocation must not fail every later call with the same key.
    tensor.storage.pendingError?.then((fault) => fault && this.entries.get(key) === tensor && this.evict(key));
    return tensor;
  }

  private evict(key: string): void {
    this.entries.get(key)?.dispose();
    this.entries.delete(key);
  }
}

/**
 * A new handle on the tensor that `make` gives for `key`. The context remembers the last 64 such tensors, within
 * 128 MiB (or one alone, if it is larger), and calls `make`, in a scope, only for others. A kernel may not call
 * this: pass it the tensor as an input, so that a fault in making it reaches every result.
 */
export function cachedTensor<T extends Tensor>(context: Context, key: string, make: () => T): T {
  context.checkOutsideKernel('cachedTensor');
  // What a warm-up makes has no values. It makes even what is cached, which may be gone by the real call.
  if (context.dryRun) return context.scope(make);
  context.cache ??= new TensorCache();
  return context.cache.lookUp(key, () => context.keep(context.scope(make))).alias() as T;
}
