import type { Loan } from './autodiff/loan.js';
import type { History } from './autodiff/trace.js';
import { firstError } from './backend.js';
import type { Context } from './context.js';
import { type ArrayOf, type BitsOf, checkDType, type DType, isHalf, wordCount } from './dtype.js';
import { decode } from './encoding.js';
import { argumentError, WgopsError } from './errors.js';
import { checkWebGpu, shareMemory } from './interop.js';
import { OWNERSHIP, type Ownership, Scope } from './scope.js';
import { formatShape, type Shape, sizeOf } from './shape.js';
import type { Storage } from './storage.js';
import type { Structure } from './structure.js';
import { checkOutsideWarmUp } from './warm-up.js';

/** What there is to know about a tensor before it exists. */
export interface TensorSpec<D extends DType = DType> {
  /** The length along each axis. */
  readonly shape: Shape;
  /** What the elements are. */
  readonly dtype: D;
}

/** The option of an operator that has no other. */
export interface OutOptions<T extends Tensor = Tensor> {
  /** Takes the result in place of a new tensor. It may be one of the inputs. */
  readonly out?: T;
}

let tensorsMade = 0;

/** The `serial` of the next tensor. */
export function nextSerial(): number {
  return tensorsMade;
}

/** A contiguous, row-major array on a context's device. `D` is its dtype, and `R` its rank where that is known. */
export class Tensor<D extends DType = DType, R extends number = number> {
  /** The context that the tensor lives in. */
  readonly context: Context;
  /** The length along each axis, outermost first. */
  readonly shape: Shape & { readonly length: R };
  /** What the elements are. */
  readonly dtype: D;
  /** The number of elements. */
  readonly size: number;
  /** @internal */
  readonly storage: Storage;
  /** @internal */
  readonly serial: number = tensorsMade++;
  /** @internal */
  history: History = [];
  /** @internal */
  readonly [OWNERSHIP]: Ownership;
  /** @internal */
  structure: Structure | undefined;
  /** @internal Those of the pending calls that this handle, or the one that it is a view of, was lent to. */
  loans: readonly Loan[] | undefined;
  private freed = false;

  /** @internal A new handle on `storage`. */
  static on<D extends DType, R extends number>(context: Context, storage: Storage, spec: TensorSpec<D>): Tensor<D, R> {
    return new Tensor(context, storage, spec);
  }

  private constructor(context: Context, storage: Storage, { shape, dtype }: TensorSpec<D>) {
    this.context = context;
    this.shape = (Object.isFrozen(shape) ? shape : Object.freeze([...shape])) as typeof this.shape;
    this.dtype = dtype;
    this.size = sizeOf(shape);
    this.storage = storage;
    storage.handles++;
    this[OWNERSHIP] = { stack: context.scopes, owner: undefined };
    context.scopes.track(this);
    context.dryRun?.made.add(this);
    context.onUse?.(this);
  }

  /** The bytes that the elements take, rounded up to whole 32-bit words. */
  get byteLength(): number {
    return 4 * wordCount(this.dtype, this.size);
  }

  /** Whether the tensor, or its context, has been disposed. */
  get disposed(): boolean {
    return this.freed || this.context.disposed;
  }

  /**
   * The buffer that holds the elements from offset 0. It may be longer than `byteLength`, and is reused once the
   * tensor is disposed. Call `ctx.flush()` before submitting work of your own that touches it. Once it has been
   * asked for, the garbage collector no longer frees the tensor.
   */
  get buffer(): GPUBuffer {
    checkOutsideWarmUp('buffer', this.context);
    checkWebGpu('buffer', this.context.engine);
    return shareMemory<{ buffer: GPUBuffer }>('buffer', this).buffer;
  }

  /** The elements: a `Float32Array` for every float dtype. Rejects if a fault went into computing them. */
  async read(): Promise<ArrayOf<D>> {
    const elements = decode(await this.readWords(), this.dtype, this.size);
    return (this.dtype === 'bool' ? Uint8Array.from(elements, (word) => (word ? 1 : 0)) : elements) as ArrayOf<D>;
  }

  /** The elements' raw bits, which `ctx.tensorFromBits` takes back. */
  async readBits(): Promise<BitsOf<D>> {
    const words = await this.readWords();
    return (isHalf(this.dtype) ? new Uint16Array(words.buffer, words.byteOffset, this.size) : words) as BitsOf<D>;
  }

  /** Frees the tensor. Work that is already queued on it still runs, and a second call does nothing. */
  dispose(): void {
    if (this.disposed) return;
    if (!this.context.dryRun?.made.has(this)) checkOutsideWarmUp('dispose', this.context, 'it on an older tensor');
    this.freed = true;
    Scope.disown(this);
    this.context.heap.dropHandle(this.storage);
    this.structure?.release(this);
  }

  /** The same as `dispose`, for `using`. */
  [Symbol.dispose](): void {
    this.dispose();
  }

  /** The dtype and shape, as in `f16[2, 3]`. */
  toString(): string {
    return `${this.dtype}${formatShape(this.shape)}`;
  }

  /** @internal What `console.log` shows in Node, in place of the whole context. */
  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return `Tensor ${this}${this.disposed ? ' (disposed)' : ''}`;
  }

  /** @internal Another handle on the same storage, with no history. */
  alias(shape: Shape = this.shape): Tensor<D, R> {
    const alias = new Tensor<D, R>(this.context, this.storage, { shape, dtype: this.dtype });
    alias.loans = this.loans;
    this.structure?.bind(alias);
    return alias;
  }

  /** @internal Notes a write through this handle. */
  markOverwritten(): void {
    this.storage.version++;
    for (const loan of this.loans ?? []) loan.allowWrite(this.storage);
  }

  private async readWords(): Promise<Uint32Array> {
    checkTensor('read', 'the tensor', this);
    this.context.checkOutsideKernel('read');
    checkOutsideWarmUp('read', this.context);
    const { memory, pendingError } = this.storage;
    const words = this.context.engine.read(memory, this.byteLength);
    // When the tensor itself is faulty the read fails too, but its pending error gives the cause.
    words.catch(() => {});
    const fault = await pendingError;
    if (fault) throw fault;
    return words;
  }
}

/** The same value, to every trace too, on storage of its own. */
export function cloneOf(tensor: Tensor): Tensor {
  const { context } = tensor;
  let copy!: Tensor;
  const pendingError = context.execute('copy', () => {
    copy = context.allocate(tensor);
    context.engine.copy(memoryOf(tensor), memoryOf(copy), tensor.byteLength);
  });
  copy.storage.pendingError = firstError(tensor.storage.pendingError, pendingError);
  copy.history = tensor.history;
  return copy;
}

/** What `checkTensor` requires. */
export interface TensorRule {
  /** The dtypes allowed. */
  readonly dtypes?: readonly DType[];
  /** For each axis its length, or a name that stands for any length. */
  readonly shape?: readonly (number | string)[];
  /** The context that the tensor must live in. */
  readonly context?: Context;
}

/** Throws unless `value` is a live tensor that keeps to `rule`. */
export function checkTensor(
  operator: string,
  argument: string,
  value: unknown,
  { dtypes, shape, context }: TensorRule = {},
): asserts value is Tensor {
  if (!(value instanceof Tensor)) throw argumentError('INVALID_ARGUMENT', operator, argument, 'a tensor', value);
  if (value.disposed) {
    const state = value.context.disposed ? 'whose context has been disposed' : 'that has been disposed';
    throw new WgopsError('DISPOSED', operator, `${argument} must be a live tensor, got ${value} ${state}`);
  }
  if (context && value.context !== context) {
    const detail = `${argument} must be in the same context as the other tensors, got ${value} from another`;
    throw new WgopsError('CONTEXT_MISMATCH', operator, detail);
  }
  if (dtypes) checkDType(operator, `the dtype of ${argument}`, value.dtype, dtypes);
  if (shape && !fits(value.shape, shape)) {
    throw argumentError('INVALID_SHAPE', operator, `the shape of ${argument}`, formatShape(shape), value.shape);
  }
}

/** The back end's handle on a tensor's memory. */
export function memoryOf<Memory extends object>(tensor: Tensor): Memory {
  tensor.context.onUse?.(tensor);
  return tensor.storage.memory as Memory;
}

/** A number that every write through `out` raises, through any view. */
export function versionOf(tensor: Tensor): number {
  return tensor.storage.version;
}

/**
 * How many elements of a bool tensor are true, if the host knows: it made the tensor, and no operator has written to
 * it since. Other GPU code may have, so a kernel must stay in bounds whatever it finds.
 */
export function knownTrueCount(tensor: Tensor<'bool'>): number | undefined {
  const { storage, size } = tensor;
  return storage.version === 0 && storage.boolCounts?.size === size ? storage.boolCounts.trueCount : undefined;
}

function fits(shape: Shape, pattern: readonly (number | string)[]): boolean {
  if (pattern.length !== shape.length) return false;
  // A plain loop, since the methods of a frozen array are slow.
  for (let axis = 0; axis < shape.length; axis++) {
    if (typeof pattern[axis] !== 'string' && pattern[axis] !== shape[axis]) return false;
  }
  return true;
}
