// What the bindings of the driver, NVRTC, cuBLASLt and NCCL share.
import { createRequire } from 'node:module';
import type { KoffiFunc, LibraryHandle } from 'koffi';

/** A C function that gives a status, which is 0 for success. Handles and addresses are bigints. */
export type NativeFunction = KoffiFunc<(...args: unknown[]) => number>;

/** A library's functions, by the names that its header gives them: without the `_v2` of their symbols. */
export type Functions<Symbols> = {
  readonly [S in keyof Symbols as S extends `${infer Name}_v2` ? Name : S]: NativeFunction;
};

/** NVRTC recurses deeply, and koffi's own stacks have 2 MiB, or 128 KiB on another thread. */
const STACK_BYTES = 8 * 2 ** 20;

/** koffi unloads a library that nothing refers to, and CUDA's have threads and exit handlers that would outlive it. */
const loaded = new Map<string, LibraryHandle>();

/** Loaded at first use, so that the package imports, and finds no GPU, on a platform that koffi has no build for. */
let addon: typeof import('koffi') | undefined;

export function koffi(): typeof import('koffi') {
  addon ??= createRequire(import.meta.url)('koffi') as typeof import('koffi');
  return addon;
}

/** Loads a shared library for the life of the process. Throws the loader's error. */
export function loadShared(path: string): LibraryHandle {
  try {
    koffi().config({ sync_stack_size: STACK_BYTES, async_stack_size: STACK_BYTES });
  } catch {
    // koffi's settings are fixed once anyone has loaded a library.
  }
  const library = loaded.get(path) ?? koffi().load(path);
  loaded.set(path, library);
  return library;
}

/** Whether a call on another thread gets a stack that a compiler can run on. */
export function hasBackgroundStack(): boolean {
  return (koffi().config().async_stack_size ?? 0) >= STACK_BYTES;
}

/** Looks up each symbol, given the types of its parameters. Every pointer and handle is a `void*`. */
export function bind<Symbols extends Record<string, string>>(
  library: LibraryHandle,
  symbols: Symbols,
): Functions<Symbols> {
  const entries = Object.entries(symbols).map(([symbol, parameters]) => [
    symbol.replace(/_v2$/, ''),
    library.func(`int ${symbol}(${parameters})`),
  ]);
  return Object.fromEntries(entries);
}

/** The same functions, each throwing what `failure` makes of a status other than 0. */
export function checked<F extends Record<string, NativeFunction>>(
  functions: F,
  failure: (status: number, name: string) => Error,
): Record<keyof F, (...args: unknown[]) => void> {
  const entries = Object.entries(functions).map(([name, call]) => [
    name,
    (...args: unknown[]) => {
      const status = call(...args);
      if (status !== 0) throw failure(status, name);
    },
  ]);
  return Object.fromEntries(entries);
}

/** The handle, address or `size_t` that `call` writes through a pointer. */
export function outLong(call: (out: BigUint64Array) => unknown): bigint {
  const out = new BigUint64Array(1);
  call(out);
  return out[0];
}

/** The `int` that `call` writes through a pointer. */
export function outInt(call: (out: Int32Array) => unknown): number {
  const out = new Int32Array(1);
  call(out);
  return out[0];
}

/** The text of a buffer that holds a C string. */
export function textOf(bytes: Uint8Array): string {
  return new TextDecoder().decode(bytes).split('\0', 1)[0];
}

/** Zeroed host memory that never moves, so that C may hold its address for as long as `bytes` is reachable. */
export function alignedBlock(length: number, alignment: number): { bytes: Uint8Array; address: bigint } {
  const buffer = new ArrayBuffer(length + alignment);
  const start = koffi().address(buffer);
  const skip = -start & BigInt(alignment - 1);
  return { bytes: new Uint8Array(buffer, Number(skip), length), address: start + skip };
}
