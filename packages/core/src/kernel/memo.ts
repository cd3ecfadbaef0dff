// The cache of plans and shaders. Every call looks into it, and printing a key would cost more than the rest of a
// launch. So the keys are kept in a trie, with a step for each of their names and values.

/**
 * Gives what `make` gave the first time for an equal key. A key is plain data: primitives, and arrays and records of
 * them. Each `owner` has entries of its own, which are collected with it.
 */
export type Memo<T> = (key: unknown, make: () => T, owner?: object) => T;

class TrieNode<T> {
  value: T | undefined;
  // Most nodes have one child, and a loop takes the same step each time. Neither then needs the map.
  private token: unknown;
  private latest: TrieNode<T> | undefined;
  private children: Map<unknown, TrieNode<T>> | undefined;

  step(token: unknown): TrieNode<T> {
    if (this.latest && this.token === token) return this.latest;
    const next = this.children?.get(token) ?? new TrieNode<T>();
    if (this.latest) {
      this.children ??= new Map([[this.token, this.latest]]);
      this.children.set(token, next);
    }
    this.token = token;
    this.latest = next;
    return next;
  }
}

const [ARRAY, RECORD, END] = [{}, {}, {}];

/** The node that `key` leads to. As in JSON, a record's functions and undefined fields do not count. */
function walk<T>(from: TrieNode<T>, key: unknown): TrieNode<T> {
  if (typeof key !== 'object' || key === null) return from.step(key);
  let node: TrieNode<T>;
  if (Array.isArray(key)) {
    node = from.step(ARRAY);
    for (let at = 0; at < key.length; at++) node = walk(node, key[at]);
  } else {
    node = from.step(RECORD);
    for (const name in key) {
      const field = key[name as keyof object];
      if (field !== undefined && typeof field !== 'function') node = walk(node.step(name), field);
    }
  }
  return node.step(END);
}

/**
 * A cache for plans: a training loop repeats a few shapes, and planning a call can take the host longer than running it
 * takes a GPU. It starts afresh once it has `maxEntries`.
 */
export function createMemo<T>(maxEntries: number = 1024): Memo<T> {
  const tries = new WeakMap<object, { root: TrieNode<T>; size: number }>();
  const common = { root: new TrieNode<T>(), size: 0 };
  return (key, make, owner) => {
    const trie = owner ? (tries.get(owner) ?? { root: new TrieNode<T>(), size: 0 }) : common;
    let node = walk(trie.root, key);
    if (node.value !== undefined) return node.value;
    if (owner) tries.set(owner, trie);
    if (trie.size++ === maxEntries) {
      Object.assign(trie, { root: new TrieNode<T>(), size: 1 });
      node = walk(trie.root, key);
    }
    node.value = make();
    return node.value;
  };
}
