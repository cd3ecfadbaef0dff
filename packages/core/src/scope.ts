import { enclosingAsyncScope } from './async-scope.js';
import { checkFunction, WgopsError } from './errors.js';

/** What a scope can own: a tensor, a pullback, a prepared mask. */
export interface Resource {
  /** Frees it. A second call does nothing. */
  dispose(): void;
}

/** A resource's place among the scopes of its context. */
export interface Ownership {
  readonly stack: ScopeStack;
  /** Who frees it: a scope, or the caller who asked to keep it. */
  owner: Scope | 'kept' | undefined;
}

/** Where a tensor holds its own. Every call makes tensors, and each entry of a weak map slows the garbage collector. */
export const OWNERSHIP: unique symbol = Symbol('ownership');
const otherOwnerships = new WeakMap<object, Ownership>();
const contexts = new WeakSet<object>();

function ownershipOf(item: object): Ownership | undefined {
  return (item as { [OWNERSHIP]?: Ownership })[OWNERSHIP] ?? otherOwnerships.get(item);
}

/** Whether an object's insides are not the caller's: a search for results must not pass through into the context. */
function isLeaf(item: object): boolean {
  return ownershipOf(item) !== undefined || item instanceof Scope || contexts.has(item);
}

/** The keys that spreading `item` would copy. */
export function fieldKeys(item: object): PropertyKey[] {
  const symbols = Object.getOwnPropertySymbols(item).filter((key) => ({}).propertyIsEnumerable.call(item, key));
  return [...Object.keys(item), ...symbols];
}

/** Every object and function that `value` leads to, at any depth, through properties, maps and sets. */
export function reachable(value: unknown): Set<object> {
  const found = new Set<object>();
  const visit = (child: unknown): void => {
    if (Object(child) === child && !ArrayBuffer.isView(child)) found.add(child as object);
  };
  visit(value);
  // Iterating a set also yields what is added meanwhile, so it serves as the queue.
  for (const item of found) {
    if (isLeaf(item)) continue;
    if (item instanceof Map) for (const key of item.keys()) visit(key);
    if (item instanceof Map || item instanceof Set) for (const child of item.values()) visit(child);
    if (Array.isArray(item)) for (const child of Object.values(item)) visit(child);
    else for (const key of fieldKeys(item)) visit(Reflect.get(item, key));
  }
  return found;
}

/** Whether `value` is a promise, or acts as one. */
export function isPromise(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';
}

/** Whether `resource` was exempted from scopes. */
export function isKept(resource: Resource): boolean {
  return ownershipOf(resource)?.owner === 'kept';
}

/**
 * Owns tensors until it is disposed. `run` gives it what a synchronous stretch of code makes, and `add` what was made
 * elsewhere. In a browser, that is how a scope gets past an `await`.
 */
export class Scope {
  /** Made with its first member: the scopes of most kernels stay empty. */
  private owned: Set<Resource> | undefined;
  private disposed = false;

  /** @internal */
  readonly stack: ScopeStack;

  /** @internal */
  constructor(stack: ScopeStack) {
    this.stack = stack;
  }

  /** Calls `work`, which must not be asynchronous. All that it makes, its result too, belongs to this scope. */
  run<T>(work: () => T): T {
    checkFunction('scope', 'the callback', work);
    const result = this.enter(work);
    if (!isPromise(result)) return result;
    // Its tensors are about to be freed, so it will likely reject. The error below is the one that helps.
    result.then(undefined, () => {});
    throw new WgopsError('INVALID_ARGUMENT', 'scope', 'the callback must not return a promise: use ctx.scopeAsync');
  }

  /** Takes over every tensor and pullback in `value`, except those that are kept. Returns `value`. */
  add<T>(value: T): T {
    this.checkLive();
    for (const item of reachable(value)) {
      if (this.stack.tracks(item) && !isKept(item)) this.own(item);
    }
    return value;
  }

  /** Hands what this scope owns in `value` to the running scope, or else to the caller. Returns `value`. */
  release<T>(value: T): T {
    if (!this.owned || value === undefined) return value;
    for (const item of reachable(value)) {
      if (ownershipOf(item)?.owner === this) this.stack.track(item as Resource);
    }
    return value;
  }

  /** Frees all that the scope owns. */
  dispose(): void {
    this.disposed = true;
    if (!this.owned) return;
    for (const resource of this.owned) resource.dispose();
    this.owned = undefined;
  }

  /** The same as `dispose`, for `using`. */
  [Symbol.dispose](): void {
    this.dispose();
  }

  /** @internal Like `run`, but `work` may be asynchronous: the scope then gets what it makes before it first waits. */
  enter<T>(work: () => T): T {
    this.checkLive();
    const outer = this.stack.running;
    this.stack.running = this;
    try {
      return work();
    } finally {
      this.stack.running = outer;
    }
  }

  /** @internal */
  own(resource: Resource): void {
    Scope.disown(resource, this);
    this.owned ??= new Set();
    this.owned.add(resource);
  }

  /** @internal Takes `resource` from its owner, and names its `next`. */
  static disown(resource: Resource, next?: Ownership['owner']): void {
    const ownership = ownershipOf(resource);
    if (!ownership) return;
    if (ownership.owner instanceof Scope) ownership.owner.owned?.delete(resource);
    ownership.owner = next;
  }

  private checkLive(): void {
    if (this.disposed) throw new WgopsError('DISPOSED', 'scope', 'the scope has been disposed');
  }
}

/** The scopes that are running in one context. */
export class ScopeStack {
  /** The innermost scope on the call stack. After a wait there is none, and an asynchronous one may take its place. */
  running: Scope | undefined;

  constructor(context: object) {
    contexts.add(context);
  }

  tracks(item: object): item is Resource {
    return ownershipOf(item)?.stack === this;
  }

  /** Gives `resource` to the running scope, or to no one. */
  track<T extends Resource>(resource: T): T {
    if (!ownershipOf(resource)) otherOwnerships.set(resource, { stack: this, owner: undefined });
    const scope = this.running ?? enclosingAsyncScope(this);
    if (scope) scope.own(resource);
    else Scope.disown(resource);
    return resource;
  }

  keep(value: unknown): void {
    for (const item of reachable(value)) {
      if (this.tracks(item)) Scope.disown(item, 'kept');
    }
  }
}
