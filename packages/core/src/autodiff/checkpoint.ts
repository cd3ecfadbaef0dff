// Gradient checkpointing: a custom gradient that saves only the inputs, and runs the function again on the way back.
import { checkFunction, WgopsError } from '../errors.js';
import { isPromise } from '../scope.js';
import type { Tensor } from '../tensor.js';
import { Tree } from '../tree.js';
import { customGradient, customGradientAsync } from './custom-gradient.js';
import { takeOver } from './recording.js';
import { isTraced } from './trace.js';
import type { Cotangent } from './types.js';
import { vjpAs, vjpAsyncAs } from './vjp.js';

/** The places, among the tensors of a call, of those that are being differentiated. Frozen weights get no gradient. */
function tracedPlaces(operator: string, inputs: unknown[]): number[] {
  return new Tree(operator, 'inputs', inputs).tensors.flatMap((tensor, at) => (isTraced(tensor) ? [at] : []));
}

/** A call's saved arguments, seen as a function of the tensors at `places`. */
class Replay<Inputs extends unknown[]> {
  readonly sources: Tensor[];
  private readonly tree: Tree<Inputs>;
  private readonly slots: ReadonlyMap<number, number>;

  constructor(operator: string, inputs: Inputs, places: readonly number[]) {
    this.tree = new Tree(operator, 'inputs', inputs);
    this.sources = places.map((at) => this.tree.tensors[at]);
    this.slots = new Map(places.map((at, slot) => [at, slot]));
  }

  argumentsWith(sources: readonly Tensor[]): Inputs {
    return this.tree.map((tensor, at) => sources[this.slots.get(at) ?? -1] ?? tensor);
  }

  gradientsFrom(gradients: readonly (Tensor | undefined)[]): Cotangent<Inputs> {
    return this.tree.map(
      (_, at) => gradients[this.slots.get(at) ?? -1],
      () => undefined,
    );
  }
}

/**
 * `f`, with the same results and gradients, in less memory: only its arguments are kept for the backward pass, which
 * calls it again. So `f` must give the same result both times. Pass it seeds, and every tensor that is being
 * differentiated or that will not outlive the backward pass.
 */
export function checkpoint<Inputs extends unknown[], Output>(
  f: (...inputs: Inputs) => Output,
): (...inputs: Inputs) => Output {
  const name = 'checkpoint';
  checkFunction(name, 'f', f);
  const call = (inputs: Inputs): Output => {
    const output = f(...inputs);
    if (!isPromise(output)) return output;
    output.then(undefined, () => {});
    throw new WgopsError('INVALID_ARGUMENT', name, 'f must not return a promise: use checkpointAsync');
  };
  return (...inputs) => {
    const places = tracedPlaces(name, inputs);
    if (places.length === 0) return call(inputs);
    return customGradient<Inputs, Output, Inputs>({
      name,
      forward: (...own) => ({ output: call(own), saved: own }),
      backward(cotangent, saved) {
        const replay = new Replay(name, saved, places);
        const again = (sources: Tensor[]): Output => f(...replay.argumentsWith(sources));
        const { pullback } = vjpAs(name, again, [replay.sources]);
        return replay.gradientsFrom(pullback(cotangent as Cotangent<Output>)[0]);
      },
    })(...inputs);
  };
}

/**
 * `checkpoint` for a function that waits, or that has an asynchronous gradient. Differentiate it with `vjpAsync`.
 *
 * @example
 * ```ts
 * const layer = checkpointAsync(async (x: Tensor<'f32'>) => add(x, x));
 * const x = ctx.tensor([1, 2], [2]);
 * const [dx] = await (await vjpAsync(layer, [x])).pullback(x);
 * console.log(await dx.read()); // [2, 4]
 * ```
 */
export function checkpointAsync<Inputs extends unknown[], Output>(
  f: (...inputs: Inputs) => Output | Promise<Output>,
): (...inputs: Inputs) => Promise<Output> {
  const name = 'checkpointAsync';
  checkFunction(name, 'f', f);
  return async (...inputs) => {
    const places = tracedPlaces(name, inputs);
    if (places.length === 0) return f(...inputs);
    return customGradientAsync<Inputs, Output, Inputs>({
      name,
      forward: async (...own) => ({ output: await f(...own), saved: own }),
      backward(cotangent, saved) {
        const replay = new Replay(name, saved, places);
        const again = (sources: Tensor[]): Output | Promise<Output> => f(...replay.argumentsWith(sources));
        return replay.sources[0].context.scopeAsync(async (scope) => {
          const { pullback } = await takeOver(scope, () => vjpAsyncAs(name, again, [replay.sources]));
          return replay.gradientsFrom((await scope.add(pullback)(cotangent as Cotangent<Output>))[0]);
        });
      },
    })(...inputs);
  };
}
