import { runAsyncIn } from './async-scope.js';
import { type Backend, firstError, type PendingError } from './backend.js';
import type { TensorCache } from './cache.js';
import { type BitsOf, checkDType, type DType, isHalf, wordCount } from './dtype.js';
import { checkValues, encode, type TensorData } from './encoding.js';
import { argumentError, checkFunction, checkList, WgopsError } from './errors.js';
import { checkWebGpu, wrapMemory } from './interop.js';
import { nextTurn } from './next-turn.js';
import { Scope, ScopeStack } from './scope.js';
import { isShaderBackend } from './shader-backend.js';
import { checkShape, formatShape, type Shape, sizeOf } from './shape.js';
import { Heap } from './storage.js';
import { Tensor, type TensorSpec } from './tensor.js';
import { checkOutsideWarmUp, type DryRun, dryRun } from './warm-up.js';

// This stays in the declarations and leaves no JavaScript. Bundlers would warn of a bare import.
export type {} from './platform.js';

/** A context's use of memory, in bytes. Wrapped buffers are not counted. */
export interface MemoryUsage {
  /** Held by live tensors, pullbacks and the context's cache. */
  readonly liveBytes: number;
  /** The part of `liveBytes` that is in the cache, such as the tile lists of recent masks. */
  readonly cachedBytes: number;
  /** The most that `liveBytes` has been since `resetPeakMemory`, operators' scratch space included. */
  readonly peakBytes: number;
  /** Taken from the device, with the freed buffers that wait to be reused. */
  readonly reservedBytes: number;
  /** All that was freed only because the garbage collector found it unreachable. If it grows, a `dispose` is missing. */
  readonly reclaimedBytes: number;
}

/** A device, and the tensors that live on it. Made by `createContext`. */
export class Context<Name extends string = string> {
  /** The name of the back end: `'webgpu'`, `'cpu'`, or that of your own. */
  readonly backend: Name;
  /** The device, in words for people. */
  readonly description: string;
  /** @internal In a warm-up, a stand-in that queues nothing. */
  engine: Backend;
  /** @internal Tells this copy of the package from another. */
  readonly wgopsCopy: object = WgopsError;
  /** @internal */
  readonly runsShaders: boolean;
  /** @internal */
  readonly heap: Heap;
  /** @internal */
  readonly scopes: ScopeStack = new ScopeStack(this);
  /** @internal Made by the first call of `cachedTensor`. */
  cache: TensorCache | undefined;
  /** @internal */
  disposed = false;
  /** @internal The operator whose call is being queued. */
  executing: string | undefined;
  /** @internal There while the callback of `warmUp` runs. */
  dryRun: DryRun | undefined;
  /** @internal While a function is being captured, told of each new tensor, and of each that a kernel reaches. */
  onUse: ((tensor: Tensor) => void) | undefined;
  private unreported: PendingError;
  /** The last pending error merged into that. A run of calls often shares one. */
  private latest: PendingError;

  /** @internal */
  constructor(engine: Backend<object, Name>) {
    this.backend = engine.name;
    this.description = engine.description;
    this.engine = engine;
    this.runsShaders = isShaderBackend(engine);
    this.heap = new Heap(engine);
  }

  /** The WebGPU device. Throws on another back end. */
  get device(): GPUDevice {
    checkWebGpu('device', this.engine);
    return this.engine.device;
  }

  /** A tensor with a copy of `data`. Floats are rounded to `dtype`; an integer that does not fit is an error. */
  tensor<const S extends Shape, D extends DType = 'f32'>(
    data: TensorData,
    shape: S,
    dtype: D = 'f32' as D,
  ): Tensor<NoInfer<D>, S['length']> {
    checkList('tensor', 'data', data);
    return this.upload('tensor', { shape, dtype }, data.length, (words) => {
      encode(checkValues('tensor', data, dtype), dtype, words);
    });
  }

  /** A tensor from raw bits, as checkpoints store them: a `Uint16Array` for halves, else a `Uint32Array`. */
  tensorFromBits<const S extends Shape, D extends DType>(bits: BitsOf<D>, shape: S, dtype: D): Tensor<D, S['length']> {
    checkDType('tensorFromBits', 'dtype', dtype);
    const Bits = isHalf(dtype) ? Uint16Array : Uint32Array;
    if (!(bits instanceof Bits)) {
      throw argumentError('INVALID_ARGUMENT', 'tensorFromBits', 'bits', `a ${Bits.name} for ${dtype}`, bits);
    }
    checkList('tensorFromBits', 'bits', bits);
    return this.upload('tensorFromBits', { shape, dtype }, bits.length, (words) => new Bits(words.buffer).set(bits));
  }

  /** A tensor of zeros. */
  zeros<const S extends Shape, D extends DType = 'f32'>(
    shape: S,
    dtype: D = 'f32' as D,
  ): Tensor<NoInfer<D>, S['length']> {
    const spec = { shape, dtype };
    const bytes = this.checkSpec('zeros', spec);
    return this.make('zeros', spec, 0, () => {
      const memory = this.engine.allocate(bytes);
      this.engine.zero(memory, bytes);
      return memory;
    });
  }

  /**
   * A tensor on the start of your own buffer, with no copy. The buffer needs `STORAGE` usage, and `COPY_SRC` to be
   * read. It stays yours: disposing of the tensor never destroys it.
   */
  wrap<const S extends Shape, D extends DType = 'f32'>(
    buffer: GPUBuffer,
    shape: S,
    dtype: D = 'f32' as D,
  ): Tensor<NoInfer<D>, S['length']> {
    const { engine } = this;
    checkWebGpu('wrap', engine);
    return wrapMemory('wrap', this, { shape, dtype }, (bytes) => engine.borrow(buffer, bytes));
  }

  /** Calls `work`, then frees all that it made, except what its result holds. `work` must not be asynchronous. */
  scope<T>(work: () => T): T {
    const scope = this.createScope();
    try {
      return scope.release(scope.run(work));
    } finally {
      scope.dispose();
    }
  }

  /**
   * `scope` for a function that waits. Calls may interleave, and each frees only its own tensors. A browser cannot
   * follow an `await`, so there the scope gets only what `work` makes before it first waits, and what it gives to its
   * argument with `run` or `add`. The rest waits for the garbage collector.
   */
  async scopeAsync<T>(work: (scope: Scope) => T | PromiseLike<T>): Promise<T> {
    checkFunction('scopeAsync', 'the callback', work);
    const scope = this.createScope();
    try {
      return scope.release(await runAsyncIn(scope, work));
    } finally {
      scope.dispose();
    }
  }

  /** A scope that lasts until it is disposed. */
  createScope(): Scope {
    return new Scope(this.scopes);
  }

  /** Exempts the tensors and pullbacks in `value` from every scope: you dispose of them. Returns `value`. */
  keep<T>(value: T): T {
    this.scopes.keep(value);
    return value;
  }

  /**
   * Compiles, in the background, the shaders that the calls in `work` need, so that the same calls later compile
   * nothing. `work` is called once, at once, and must not be asynchronous. Its calls are checked but not run: they
   * take no device memory and write to no tensor. It may not read a tensor, or dispose of one that it did not make,
   * and every tensor that it makes is freed, even if it is kept.
   */
  async warmUp(work: () => void): Promise<void> {
    checkContext('warmUp', this);
    checkFunction('warmUp', 'the callback', work);
    this.checkOutsideKernel('warmUp');
    checkOutsideWarmUp('warmUp', this);
    const errors: Promise<unknown>[] = [];
    for (const compile of dryRun(this, work)) {
      // Starting a compilation takes this thread, so each gets a turn of the event loop.
      await nextTurn();
      if (!this.disposed) errors.push(compile().catch((error) => error));
    }
    const error = (await Promise.all(errors)).find(Boolean);
    checkContext('warmUp', this);
    if (error) throw error;
  }

  /** Submits the queued work now, so that what you submit to the device next comes after it. */
  flush(): void {
    checkContext('flush', this);
    this.checkOutsideKernel('flush');
    this.engine.flush();
  }

  /** Waits for all queued work. Rejects with the first fault since the last `sync`, if there was one. */
  async sync(): Promise<void> {
    checkContext('sync', this);
    this.checkOutsideKernel('sync');
    const pendingError = this.unreported;
    this.unreported = this.latest = undefined;
    const [fault, done] = await Promise.allSettled([pendingError, this.engine.sync()]);
    if (fault.status === 'fulfilled' && fault.value) throw fault.value;
    if (done.status === 'rejected') throw done.reason;
  }

  /** How much memory the context uses. */
  memory(): MemoryUsage {
    const { liveBytes, peakBytes, reclaimedBytes } = this.heap;
    if (this.disposed) return { liveBytes: 0, cachedBytes: 0, peakBytes, reservedBytes: 0, reclaimedBytes };
    return {
      liveBytes,
      cachedBytes: this.cache?.bytes ?? 0,
      peakBytes,
      reservedBytes: this.engine.reservedBytes ?? liveBytes,
      reclaimedBytes,
    };
  }

  /** Starts `peakBytes` again from what is live now. */
  resetPeakMemory(): void {
    this.heap.peakBytes = this.heap.liveBytes;
  }

  /** Frees every tensor, and the device unless it was borrowed. A second call does nothing. */
  dispose(): void {
    if (this.disposed) return;
    this.disposed = true;
    this.heap.dispose();
    this.engine.dispose();
  }

  /** The same as `dispose`, for `using`. */
  [Symbol.dispose](): void {
    this.dispose();
  }

  /** @internal Runs one call of an operator. A call that a kernel makes is part of the call that ran the kernel. */
  execute(operator: string, work: () => void): PendingError {
    if (this.executing) return void work();
    this.executing = operator;
    try {
      const pendingError = this.engine.execute(operator, work);
      if (pendingError !== this.latest) this.unreported = firstError(this.unreported, pendingError);
      this.latest = pendingError;
      return pendingError;
    } finally {
      this.executing = undefined;
    }
  }

  /** @internal Throws if a kernel is running. Its work is not queued until it returns, and may yet be dropped. */
  checkOutsideKernel(operator: string): void {
    if (!this.executing) return;
    throw new WgopsError('INVALID_ARGUMENT', operator, `a kernel may not call it, and that of ${this.executing} did`);
  }

  /** @internal A tensor with any contents. Only for use inside `execute`. */
  allocate<D extends DType>(spec: TensorSpec<D>): Tensor<D> {
    if (!this.executing) throw new WgopsError('INVALID_ARGUMENT', 'scratch', 'only a running kernel may call it');
    const bytes = this.checkSpec(this.executing, spec);
    return Tensor.on(this, this.heap.adopt(this.engine.allocate(bytes), bytes), spec);
  }

  private upload<D extends DType, R extends number>(
    operator: string,
    spec: TensorSpec<D>,
    length: number,
    fill: (words: Uint32Array<ArrayBuffer>) => void,
  ): Tensor<D, R> {
    const bytes = this.checkSpec(operator, spec);
    if (length !== sizeOf(spec.shape)) {
      const expected = `${sizeOf(spec.shape)} for shape ${formatShape(spec.shape)}`;
      throw argumentError('INVALID_SHAPE', operator, 'the length of the data', expected, length);
    }
    const words = new Uint32Array(bytes / 4);
    fill(words);
    const trueCount = spec.dtype === 'bool' ? words.reduce((count, word) => count + (word ? 1 : 0), 0) : 0;
    return this.make(operator, spec, trueCount, () => this.engine.upload(words));
  }

  private make<D extends DType, R extends number>(
    operator: string,
    spec: TensorSpec<D>,
    trueCount: number,
    fill: () => object,
  ): Tensor<D, R> {
    let memory!: object;
    const pendingError = this.execute(operator, () => {
      memory = fill();
    });
    const storage = this.heap.adopt(memory, 4 * wordCount(spec.dtype, sizeOf(spec.shape)));
    storage.pendingError = pendingError;
    if (spec.dtype === 'bool') storage.boolCounts = { size: sizeOf(spec.shape), trueCount };
    return Tensor.on(this, storage, spec);
  }

  /** @internal The bytes that such a tensor takes, if the device can hold it. */
  checkSpec(operator: string, { shape, dtype }: TensorSpec): number {
    checkContext(operator, this);
    checkShape(operator, 'shape', shape);
    checkDType(operator, 'dtype', dtype);
    return checkFits(operator, this, shape, dtype);
  }
}

/** Throws if the device cannot hold such a tensor, and otherwise gives its bytes. It is for refusing a call early. */
export function checkFits(operator: string, context: Context, shape: Shape, dtype: DType): number {
  const size = sizeOf(shape);
  // Kernels walk the rows of an empty tensor too, and take its lengths as 32-bit uniforms.
  const bytes = 4 * wordCount(dtype, size || sizeOf(shape.filter(Boolean)));
  const limit = context.engine.maxTensorBytes;
  if (bytes <= limit) return size && bytes;
  const tensor = `${dtype}${formatShape(shape)}${size ? '' : ', but for its empty axes,'}`;
  const detail = `${tensor} takes ${bytes} bytes, and this device's limit for a tensor is ${limit}`;
  throw new WgopsError('TOO_LARGE', operator, detail);
}

/** Throws unless `value` is a context that has not been disposed. */
export function checkContext(operator: string, value: unknown): asserts value is Context {
  if (!(value instanceof Context)) throw argumentError('INVALID_ARGUMENT', operator, 'context', 'a context', value);
  if (value.disposed) throw new WgopsError('DISPOSED', operator, 'the context has been disposed');
}

/** The back end that a context runs on. In a warm-up it is a stand-in, which must not be kept. */
export function backendOf<B extends Backend>(context: Context): B {
  return context.engine as B;
}
