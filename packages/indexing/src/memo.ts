import type { Shape } from '@wgops/core';
import { createMemo, type Memo } from '@wgops/core/kernel';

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
