import type { Context } from './context.js';
import { WgopsError } from './errors.js';
import { isPromise, type Resource } from './scope.js';

/** Calls `work` so that it leaves nothing behind. It is for the back end to see that no kernel takes effect. */
export function rehearse(context: Context, work: () => unknown): void {
  const { peakBytes } = context.heap;
  const made = new Set<Resource>();
  const scope = context.createScope();
  context.rehearsed = made;
  try {
    const result = scope.enter(work);
    if (!isPromise(result)) return;
    result.then(undefined, () => {});
    throw new WgopsError('INVALID_ARGUMENT', 'warmUp', 'the callback must not return a promise');
  } finally {
    context.rehearsed = undefined;
    scope.dispose();
    for (const resource of made) resource.dispose();
    context.heap.peakBytes = peakBytes;
  }
}

/** Throws inside the callback of `warmUp`, where tensors have no values and older ones must stay as they are. */
export function checkOutsideWarmUp(operator: string, context: Context, what: string = 'it'): void {
  if (context.rehearsed) throw new WgopsError('INVALID_ARGUMENT', operator, `a warm-up may not call ${what}`);
}

/** Whether the callback of the context's `warmUp` is running. What keeps tensors from call to call must then not. */
export function isWarmingUp(context: Context): boolean {
  return context.rehearsed !== undefined;
}
