import { tracedAlias } from './autodiff/trace.js';
import { firstError, type PendingError } from './backend.js';
import type { Context } from './context.js';
import type { DType } from './dtype.js';
import { checkTensor, Tensor } from './tensor.js';

/** The handles that are a structure's own, or a `Structured`'s values. They cannot be given to another structure. */
const claimed = new WeakSet<Tensor>();

/**
 * Tensors that give meaning to the elements of others, as a sparse tensor's indices do. No scope frees them: they
 * last as long as something holds the structure. The values of a `Structured` do, and so does every further handle
 * on those values or on the structure's own tensors, such as a pullback saves.
 */
export class Structure {
  /** The context that its tensors live in. */
  readonly context: Context;
  /** Weak, so that a holder that is never disposed can be collected while the others live. */
  readonly #holders = new WeakSet<object>();
  #holderCount = 0;
  // These are hidden from a scope's search for results.
  readonly #derived = new Map<string, { readonly value: unknown; free(): void }>();
  readonly #tensors: readonly Tensor[];
  readonly #free: () => void;
  #freed = false;

  /** Takes over `tensors`, which must be new results of operators. */
  constructor(context: Context, tensors: readonly Tensor[]) {
    this.context = context;
    this.#tensors = tensors;
    this.#free = this.own(tensors, []);
  }

  /** Whether the last holder has gone. */
  get disposed(): boolean {
    return this.#freed || this.context.disposed;
  }

  /** Whether one of its tensors has been written to through `out`, so that what was derived no longer follows from them. */
  get overwritten(): boolean {
    return this.#tensors.some(({ storage }) => storage.version > 0);
  }

  /**
   * What `make` gives, which is called once for each key, in a scope. The new tensors and the structures among the
   * properties of its result last as long as this structure. A kernel may not call this.
   */
  derive<T extends object>(key: string, make: () => T): T {
    const known = this.#derived.get(key);
    if (known) return known.value as T;
    this.context.checkOutsideKernel('derive');
    const value = this.context.scope(make);
    const parts = Object.values(value);
    const tensors = parts.filter((part) => part instanceof Tensor && !part.structure);
    const structures = parts.filter((part) => part instanceof Structure);
    const free = this.own(tensors, structures);
    const entry = { value, free };
    this.#derived.set(key, entry);
    const forget = (): void => {
      if (this.#derived.get(key) === entry && this.#derived.delete(key)) free();
    };
    // What a warm-up makes has no values.
    this.context.dryRun?.made.add({ dispose: forget });
    // One failed allocation must not fail every later call.
    const errors = [...tensors, ...structures.flatMap((other) => other.#tensors)].map(
      ({ storage }) => storage.pendingError,
    );
    errors.reduce<PendingError>(firstError, undefined)?.then((fault) => fault && forget());
    return value;
  }

  /** @internal Makes `tensor` hold this structure, in place of any other. */
  bind(tensor: Tensor): void {
    const former = tensor.structure;
    if (former === this) return;
    tensor.structure = this;
    this.hold(tensor);
    former?.release(tensor);
  }

  /** @internal Keeps this structure until `holder` is released. */
  hold(holder: object): void {
    if (!this.#holders.has(holder)) this.#holderCount++;
    this.#holders.add(holder);
  }

  /** @internal */
  release(holder: object): void {
    if (!this.#holders.delete(holder) || --this.#holderCount > 0 || this.#freed) return;
    this.#freed = true;
    for (const { free } of this.#derived.values()) free();
    this.#derived.clear();
    this.#free();
  }

  /** Gives the function that lets go again. Its own handles do not hold a structure, or it would never be freed. */
  private own(tensors: readonly Tensor[], others: readonly Structure[]): () => void {
    const holder = {};
    for (const tensor of this.context.keep(tensors)) {
      tensor.structure = this;
      claimed.add(tensor);
    }
    for (const other of others) other.hold(holder);
    return () => {
      for (const tensor of tensors) tensor.dispose();
      for (const other of others) other.release(holder);
    };
  }
}

/**
 * Values with a structure, such as a sparse tensor. It lives exactly as long as its values. Autodiff takes it
 * wherever it takes a tensor, differentiates the values, and gives the gradient the same structure.
 */
export abstract class Structured<D extends DType = DType> {
  /** The elements that are stored, as a dense tensor. */
  readonly values: Tensor<D>;

  /** Takes over the handle `values`. */
  protected constructor(structure: Structure, values: Tensor<D>) {
    this.values = values;
    structure.bind(values);
    claimed.add(values);
  }

  /** Frees the values, and the structure unless something else holds it. A second call does nothing. */
  dispose(): void {
    this.values.dispose();
  }

  /** The same as `dispose`, for `using`. */
  [Symbol.dispose](): void {
    this.dispose();
  }

  /** For trees: the same structure around the handle `values`, which it takes over. */
  protected abstract around(values: Tensor): Structured;

  /** @internal */
  static rebuild(model: Structured, values: Tensor): Structured {
    if (values === model.values) return model;
    const { context, shape } = model.values;
    checkTensor('mapTensors', `the new values of ${model}`, values, { context, shape });
    return model.around(claimed.has(values) ? tracedAlias(values) : values);
  }
}
