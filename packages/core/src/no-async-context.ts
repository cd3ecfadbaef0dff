import type { AsyncVariable } from './async-context.js';

/** Stands in for `async-context.ts` in a browser, where nothing can follow an `await`. */
export function createAsyncVariable<T>(): AsyncVariable<T> {
  return { run: (_, work) => work(), getStore: () => undefined, enterWith(): void {}, disable(): void {} };
}
