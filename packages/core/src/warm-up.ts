import type { Backend } from './backend.js';
import type { Context } from './context.js';
import { WgopsError } from './errors.js';
import { isPromise, type Resource } from './scope.js';
import { Placeholder } from './storage.js';

/** What the callback of `warmUp` has done so far. */
export interface DryRun {
  /** All that it has made. */
  readonly made: Set<Resource>;
  /** How to compile each thing that its kernels would have launched. */
  readonly compilations: Map<object, () => Promise<void>>;
}

/** `backend`, but that nothing is allocated or queued. */
function withoutEffects(backend: Backend): Backend {
  const allocate = (): object => new Placeholder();
  const overrides: Partial<Backend> = {
    execute: (_operator, work) => void work(),
    allocate,
    upload: allocate,
    zero(): void {},
    copy(): void {},
    checkCopyTarget(operator, memory): void {
      if (!(memory instanceof Placeholder)) backend.checkCopyTarget?.(operator, memory);
    },
  };
  return new Proxy(backend, {
    get(target, key: keyof Backend): unknown {
      const member = Object.hasOwn(overrides, key) ? overrides[key] : target[key];
      return typeof member === 'function' ? member.bind(target) : member;
    },
  });
}

/** Calls `work` so that it leaves nothing behind, and gives the compilations that its calls need. */
export function dryRun(context: Context, work: () => unknown): Iterable<() => Promise<void>> {
  const { engine, heap } = context;
  const { peakBytes } = heap;
  const run: DryRun = { made: new Set(), compilations: new Map() };
  const scope = context.createScope();
  context.dryRun = run;
  context.engine = withoutEffects(engine);
  try {
    const result = scope.enter(work);
    if (!isPromise(result)) return run.compilations.values();
    result.then(undefined, () => {});
    throw new WgopsError('INVALID_ARGUMENT', 'warmUp', 'the callback must not return a promise');
  } finally {
    context.dryRun = undefined;
    context.engine = engine;
    scope.dispose();
    for (const resource of run.made) resource.dispose();
    heap.peakBytes = peakBytes;
  }
}

/** Throws inside the callback of `warmUp`, where tensors have no values and older ones must stay as they are. */
export function checkOutsideWarmUp(operator: string, context: Context, what: string = 'it'): void {
  if (context.dryRun) throw new WgopsError('INVALID_ARGUMENT', operator, `a warm-up may not call ${what}`);
}

/** Whether the callback of the context's `warmUp` is running. New tensors then have no memory, so keep none of them. */
export function isWarmingUp(context: Context): boolean {
  return context.dryRun !== undefined;
}

/**
 * For a kernel that launches other than by `dispatch`, and so must launch nothing while `isWarmingUp`. The warm-up
 * calls `compile` afterwards, once for each `key`, and waits for it.
 */
export function compileInWarmUp(context: Context, key: object, compile: () => Promise<void>): void {
  context.dryRun?.compilations.set(key, compile);
}
