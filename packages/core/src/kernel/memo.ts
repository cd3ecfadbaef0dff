const MAX_ENTRIES = 1024;

/** Gives what `make` gave the first time for this key. */
export type Memo<T> = (key: string | number, make: () => T) => T;

/**
 * A bounded cache for plans. A training loop repeats a few shapes, and planning a call can take the host longer than
 * running it takes a GPU.
 */
export function createMemo<T>(): Memo<T> {
  const known = new Map<string | number, T>();
  return (key, make) => {
    let value = known.get(key);
    if (value === undefined) {
      value = make();
      if (known.size === MAX_ENTRIES) known.clear();
      known.set(key, value);
    }
    return value;
  };
}
