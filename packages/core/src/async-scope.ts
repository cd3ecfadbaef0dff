import { createAsyncVariable } from '#async-context';
import type { Scope, ScopeStack } from './scope.js';

/** An asynchronous scope, with those that it was opened in. They may belong to any context. */
interface Frame {
  /** Cleared when it ends: a task that it started may go on. */
  scope: Scope | undefined;
  readonly outer: Frame | undefined;
}

/** One for all contexts, since before Node 24 each variable adds to the cost of every promise. */
const frames = /* @__PURE__ */ createAsyncVariable<Frame>();
let openFrames = 0;

/** The innermost asynchronous scope of `stack` that the running code was started in, and that is still open. */
export function enclosingAsyncScope(stack: ScopeStack): Scope | undefined {
  if (openFrames === 0) return undefined;
  let frame = frames.getStore();
  while (frame && frame.scope?.stack !== stack) frame = frame.outer;
  return frame?.scope;
}

/** Awaits `work`, and gives `scope` all that it makes. Without an asynchronous context, that ends at its first wait. */
export async function runAsyncIn<T>(scope: Scope, work: (scope: Scope) => T | PromiseLike<T>): Promise<T> {
  let outer = frames.getStore();
  // A loop that schedules each step from inside the last would otherwise keep every frame.
  while (outer && !outer.scope) outer = outer.outer;
  const frame: Frame = { scope, outer };
  // `run` would enable the variable too, but Bun's would then leave the frame set for the caller.
  if (openFrames++ === 0) frames.enterWith(undefined);
  try {
    return await frames.run(frame, () => scope.enter(() => work(scope)));
  } finally {
    frame.scope = undefined;
    // While the variable is enabled, Node before 24 runs hooks for every promise in the process.
    if (--openFrames === 0) frames.disable();
  }
}
