import { checkFunction, WgopsError } from './errors.js';

/** What a scope can own: a tensor, a pullback, a prepared mask. */
export interface Resource {
  /** Frees it. A second call does nothing. */
  dispose(): void;
}

/** Who frees each resource: a scope, or the caller who asked to keep it. */
const owners = new WeakMap<object, Scope | 'kept'>();

/** Objects whose insides are not the caller's: a search for results must not pass through them into the context. */
const leaves = new WeakSet<object>();

/** Every object and function that `value` leads to, through properties, maps and sets. */
function reachable(value: unknown, found = new Set<object>()): Set<object> {
  if (Object(value) !== value || ArrayBuffer.isView(value) || found.has(value as object)) return found;
  found.add(value as object);
  if (leaves.has(value as object)) return found;
  const children = value instanceof Map || value instanceof Set ? value.values() : Object.values(value as object);
  for (const child of children) reachable(child, found);
  return found;
}

/** Whether `value` is a promise, or acts as one. */
export function isPromise(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';
}

/** Whether `resource` was exempted from scopes. */
export function isKept(resource: Resource): boolean {
  return owners.get(resource) === 'kept';
}

/**
 * Owns tensors until it is disposed. It is the form of `ctx.scope` for asynchronous code: wrap each synchronous
 * stretch in `run`, and `add` what asynchronous functions return.
 */
export class Scope {
  private readonly owned = new Set<Resource>();
  private disposed = false;

  /** @internal */
  constructor(private readonly stack: ScopeStack) {
    leaves.add(this);
  }

  /** Calls `work`, which must not be asynchronous. All that it makes, its result too, belongs to this scope. */
  run<T>(work: () => T): T {
    checkFunction('scope', 'the callback', work);
    const result = this.enter(work);
    if (!isPromise(result)) return result;
    // Its tensors are about to be freed, so it will likely reject. The error below is the one that helps.
    result.then(undefined, () => {});
    const remedy = 'a scope cannot follow an await; use ctx.createScope() and run each synchronous part in it';
    throw new WgopsError('INVALID_ARGUMENT', 'scope', `the callback must not return a promise: ${remedy}`);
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
    for (const item of reachable(value)) {
      if (owners.get(item) === this) this.stack.track(item as Resource);
    }
    return value;
  }

  /** Frees all that the scope owns. */
  dispose(): void {
    this.disposed = true;
    for (const resource of this.owned) resource.dispose();
    this.owned.clear();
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
    Scope.disown(resource);
    owners.set(resource, this);
    this.owned.add(resource);
  }

  /** @internal */
  static disown(resource: Resource): void {
    const owner = owners.get(resource);
    if (owner instanceof Scope) owner.owned.delete(resource);
    owners.delete(resource);
  }

  private checkLive(): void {
    if (this.disposed) throw new WgopsError('DISPOSED', 'scope', 'the scope has been disposed');
  }
}

/** The scopes that are running in one context. */
export class ScopeStack {
  running: Scope | undefined;
  private readonly resources = new WeakSet<object>();

  constructor(context: object) {
    leaves.add(context);
  }

  tracks(item: object): item is Resource {
    return this.resources.has(item);
  }

  /** Gives `resource` to the running scope, or to no one. */
  track<T extends Resource>(resource: T): T {
    this.resources.add(resource);
    leaves.add(resource);
    if (this.running) this.running.own(resource);
    else Scope.disown(resource);
    return resource;
  }

  keep(value: unknown): void {
    for (const item of reachable(value)) {
      if (!this.tracks(item)) continue;
      Scope.disown(item);
      owners.set(item, 'kept');
    }
  }
}
