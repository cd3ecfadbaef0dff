// A training loop repeats a few shapes, and planning a call takes the host longer than running it takes a GPU.
import type { Shape } from '@wgops/core';

const MAX_ENTRIES = 1024;

/** Gives what `make` gave the first time for this key. */
export type Memo<T> = (key: string | number, make: () => T) => T;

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

/** A memo for each owner, which lasts as long as the owner does. */
export function createMemos<T>(): (owner: object) => Memo<T> {
  const memos = new WeakMap<object, Memo<T>>();
  return (owner) => memos.get(owner) ?? (memos.set(owner, createMemo()).get(owner) as Memo<T>);
}

/** A shape as part of a key. A tensor's is frozen, which makes `join` slow. */
export function keyOf(shape: Shape): string {
  let key = '';
  for (let axis = 0; axis < shape.length; axis++) key += `${shape[axis]} `;
  return key;
}
