import { WgopsError } from '../errors.js';
import { isPromise, Scope } from '../scope.js';
import { Recording } from './recording.js';
import type { Gradient, Pullback, VjpResult } from './types.js';

/**
 * Calls `f` on `inputs`, and gives its output with a pullback that computes vector-Jacobian products. Inputs and
 * output may be trees: see `tensorsOf`. `f` runs in a scope, so its intermediates are freed.
 */
export function vjp<Inputs extends unknown[], Output>(
  f: (...inputs: Inputs) => Output,
  inputs: readonly [...Inputs],
): VjpResult<Output, Gradient<Inputs>> {
  return vjpAs('vjp', f, inputs);
}

/**
 * `vjp` for a function that waits, or that has an asynchronous gradient. `f` runs in an asynchronous scope: see
 * `Context.scopeAsync`. What it computes from its inputs is freed even in a browser, unless it is returned or kept.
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
    recording.end(output);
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
  const { context } = recording;
  return context.scopeAsync(async () => {
    const pullback = makePullback<Output, Promise<Gradient<Inputs>>>(recording, (cotangent) =>
      context.scopeAsync(async (scope) => {
        const walk = recording.pullBack(scope, cotangent, true);
        let step = walk.next();
        while (!step.done) {
          step = await step.value.then(
            (partials) => walk.next(partials),
            (error) => walk.throw(error),
          );
        }
        return step.value as Gradient<Inputs>;
      }),
    );
    const output = await f(...(recording.begin() as Inputs));
    recording.end(output);
    return { output, pullback };
  });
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
