/** `make`, run at the first call alone. Rows are listed and filtered before any of their inputs is made. */
export function lazy<T>(make: () => T): () => T {
  let made: { value: T } | undefined;
  return () => {
    made ??= { value: make() };
    return made.value;
  };
}
