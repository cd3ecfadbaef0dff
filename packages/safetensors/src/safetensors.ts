import { type Context, type DType, type FloatDType, type Shape, type Tensor, WgopsError } from '@wgops/core';
import { argumentError, checkContext, checkDType, checkOptions, isFloat } from '@wgops/core/internal';
import { FLOAT_DTYPES } from '@wgops/core/kernel';
import { STORED_TYPES } from './dtypes.js';
import type { Header } from './header.js';
import { prepareLoad } from './load.js';
import type { Source } from './source.js';

/** What a file's header says of a tensor. */
export interface TensorEntry {
  /** The dtype that `load` gives unless told otherwise, or `undefined` if wgops cannot read the tensor. */
  readonly dtype: DType | undefined;
  /** The length along each axis, outermost first. */
  readonly shape: Shape;
  /** The dtype in the file, by the format's name for it, such as `'BF16'` or `'I64'`. */
  readonly storedAs: string;
}

/** The options of `load`. */
export interface LoadOptions<D extends DType = DType> {
  /** Converts to this dtype. Floats are rounded once; an integer that does not fit is an error. */
  readonly dtype?: D;
}

/** The options of `loadAll`. */
export interface LoadAllOptions {
  /** Converts the floating-point tensors to this dtype. Integers and bools stay as they are. */
  readonly dtype?: FloatDType;
}

/** An open checkpoint, whose headers have been read and checked. A tensor's bytes are read when it is loaded. */
export interface Safetensors {
  /** The tensors, by name. */
  readonly entries: ReadonlyMap<string, TensorEntry>;
  /** The text that was saved beside the tensors. A key on which shards disagree is left out. */
  readonly metadata: Readonly<Record<string, string>>;
  /** Reads one tensor into `context`. Without `dtype` no value changes: one that would is an error. */
  load<D extends DType = DType>(context: Context, name: string, options?: LoadOptions<D>): Promise<Tensor<NoInfer<D>>>;
  /** Reads every tensor, one after another. If one fails, those before it are freed. */
  loadAll(context: Context, options?: LoadAllOptions): Promise<Record<string, Tensor>>;
  /** Closes the files, once the loads that have begun are done. Loaded tensors stay. A second call does nothing. */
  close(): Promise<void>;
  /** The same as `close`, for `await using`. */
  [Symbol.asyncDispose](): Promise<void>;
}

/** The checkpoint that these headers describe. It takes over `sources`, and messages call it `label`. */
export function checkpointOf(label: string, headers: readonly Header[], sources: readonly Source[]): Safetensors {
  const stored = new Map(headers.flatMap(({ tensors }) => tensors.map((tensor) => [tensor.name, tensor] as const)));
  const entries = new Map<string, TensorEntry>();
  for (const { name, storedAs, shape } of stored.values()) {
    entries.set(name, { dtype: STORED_TYPES.get(storedAs)?.dtype, shape, storedAs });
  }
  const pending = new Set<Promise<unknown>>();
  let closing: Promise<void> | undefined;

  function checkCall(operator: string, context: Context, options: object): void {
    if (closing) throw new WgopsError('DISPOSED', operator, `${label} has been closed`);
    checkContext(operator, context);
    checkOptions(operator, options, ['dtype']);
  }

  function keepOpenFor<T>(work: Promise<T>): Promise<T> {
    pending.add(work);
    return work.finally(() => pending.delete(work));
  }

  function close(): Promise<void> {
    closing ??= Promise.allSettled(pending).then(async () => {
      await Promise.all(sources.map((source) => source.close?.()));
    });
    return closing;
  }

  return {
    entries,
    metadata: sharedMetadata(headers),
    async load<D extends DType>(context: Context, name: string, options: LoadOptions<D> = {}): Promise<Tensor<D>> {
      checkCall('load', context, options);
      if (options.dtype !== undefined) checkDType('load', 'dtype', options.dtype);
      if (typeof name !== 'string') throw argumentError('INVALID_ARGUMENT', 'load', 'name', 'a string', name);
      const tensor = stored.get(name);
      if (!tensor) throw new WgopsError('INVALID_ARGUMENT', 'load', `${label} has no tensor ${JSON.stringify(name)}`);
      return keepOpenFor(prepareLoad('load', context, tensor, options.dtype)() as Promise<Tensor<D>>);
    },
    async loadAll(context: Context, options: LoadAllOptions = {}): Promise<Record<string, Tensor>> {
      checkCall('loadAll', context, options);
      if (options.dtype !== undefined) checkDType('loadAll', 'dtype', options.dtype, FLOAT_DTYPES);
      const loads = [...stored].map(([name, tensor]) => {
        const own = STORED_TYPES.get(tensor.storedAs)?.dtype;
        return [
          name,
          prepareLoad('loadAll', context, tensor, own && isFloat(own) ? options.dtype : undefined),
        ] as const;
      });
      return keepOpenFor(loadInTurn(loads));
    },
    close,
    [Symbol.asyncDispose]: close,
  };
}

async function loadInTurn(loads: Iterable<readonly [string, () => Promise<Tensor>]>): Promise<Record<string, Tensor>> {
  const loaded = new Map<string, Tensor>();
  try {
    for (const [name, load] of loads) loaded.set(name, await load());
  } catch (error) {
    for (const tensor of loaded.values()) tensor.dispose();
    throw error;
  }
  // Unlike assignment, this makes `__proto__` a field like any other.
  return Object.fromEntries(loaded);
}

function sharedMetadata(headers: readonly Header[]): Readonly<Record<string, string>> {
  const all = headers.flatMap(({ metadata }) => Object.entries(metadata));
  const shared = new Map(all);
  for (const [key, value] of all) if (shared.get(key) !== value) shared.delete(key);
  return Object.freeze(Object.fromEntries(shared));
}
