const MAX_ENTRIES = 1024;

/** Gives the function that remembers what `make` gives for each key. A training loop repeats a few shapes. */
export function createMemo<T>(): (key: string, make: () => T) => T {
  const known = new Map<string, T>();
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
