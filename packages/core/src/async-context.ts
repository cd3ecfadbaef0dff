import { AsyncLocalStorage } from 'node:async_hooks';

/** The part of `AsyncLocalStorage` that scopes need. */
export interface AsyncVariable<T> {
  /** Calls `work`. It sees `value`, and so does all that it goes on to do after a wait. */
  run<R>(value: T, work: () => R): R;
  getStore(): T | undefined;
  /** Starts following promises, with no value. */
  enterWith(value: undefined): void;
  /** Stops following promises. */
  disable(): void;
}

/** A variable whose value follows `await`, in Node, Deno and Bun. */
export function createAsyncVariable<T>(): AsyncVariable<T> {
  return new AsyncLocalStorage<T | undefined>();
}
