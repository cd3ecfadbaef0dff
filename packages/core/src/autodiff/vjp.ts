import { WgopsError } from '../errors.js';
import { isPromise, Scope } from '../scope.js';
import { Recording } from './recording.js';
import type { Gradient, Pullback, VjpResult } from './types.js';

/**
 * Calls `f` on `inputs`, and gives its output with a pullback that computes vector-Jacobian products. Inputs and
 * output may be trees: tensors in arrays and plain objects. `f` runs in a scope, so its intermediates are freed.
 */
export function vjp<Inputs extends unknown[], Output>(
  f: (...inputs: Inputs) => Output,
  inputs: readonly [...Inputs],
): VjpResult<Output, Gradient<Inputs>> {
  return vjpAs('vjp', f, inputs);
}

/**
 * `vjp` for a function that waits, or that has an asynchronous gradient. What `f` computes from its inputs is
 * freed when it ends, unless it is returned or kept. No scope owns the results: dispose of them, or add them to one.
 */
export function vjpAsync<Inputs extends unknown[], Output>(
  f: (...inputs: Inputs) => Output | Promise<Output>,
  inputs: readonly [...Inputs],
): Promise<VjpResult<Output, Promise<Gradient<Inputs>>>> {
  return vjpAsyncAs('vjpAsync', f, inputs);
}

/** `vjp`, with errors in the name of `operator`. */
export function vjpAs<Inputs extends unknown[], Output>(
  operator: string,
  f: (...inputs: Inputs) => Output,
  inputs: readonly [...Inputs],
): VjpResult<Output, Gradient<Inputs>> {
  const recording = new Recording(operator, f, inputs);
  const { context } = recording;
  return context.scope(() => {
    const pullback = makePullback<Output, Gradient<Inputs>>(recording, (cotangent) =>
      context.scope(() => {
        const scope = context.scopes.running as Scope;
        // With no asynchronous node the walk never yields, so its first result is its last.
        return recording.pullBack(scope, cotangent, false).next().value as Gradient<Inputs>;
      }),
    );
    const output = f(...(recording.begin() as Inputs));
    if (isPromise(output)) {
      output.then(undefined, () => {});
      throw new WgopsError(
        'INVALID_ARGUMENT',
        operator,
        'f must not return a promise: use vjpAsync or valueAndGradAsync',
      );
    }
    recording.end(operator, output);
    return { output, pullback };
  });
}

/** `vjpAsync`, with errors in the name of `operator`. */
export async function vjpAsyncAs<Inputs extends unknown[], Output>(
  operator: string,
  f: (...inputs: Inputs) => Output | Promise<Output>,
  inputs: readonly [...Inputs],
): Promise<VjpResult<Output, Promise<Gradient<Inputs>>>> {
  const recording = new Recording(operator, f, inputs);
  try {
    const output = await f(...(recording.begin() as Inputs));
    recording.end(operator, output);
    const pullback = makePullback<Output, Promise<Gradient<Inputs>>>(recording, async (cotangent) => {
      const scope = recording.context.createScope();
      try {
        const walk = recording.pullBack(scope, cotangent, true);
        let step = walk.next();
        while (!step.done) {
          step = await step.value.then(
            (partials) => walk.next(partials),
            (error) => walk.throw(error),
          );
        }
        // Wait for any scope that is running now to end: the results are the caller's.
        await undefined;
        return scope.release(step.value as Gradient<Inputs>);
      } finally {
        scope.dispose();
      }
    });
    return { output, pullback };
  } catch (error) {
    recording.dispose();
    throw error;
  }
}

function makePullback<Output, Result>(
  recording: Recording,
  pull: (cotangent: unknown) => Result,
): Pullback<Output, Result> {
  const dispose = (): void => {
    Scope.disown(pullback);
    recording.dispose();
  };
  const pullback = Object.assign(pull, { dispose, [Symbol.dispose]: dispose });
  return recording.context.scopes.track(pullback);
}
