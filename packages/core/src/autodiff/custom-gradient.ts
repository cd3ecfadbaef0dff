import { argumentError, checkFunction, WgopsError } from '../errors.js';
import { checkTensor, type Tensor } from '../tensor.js';
import { Tree } from '../tree.js';
import { Loan } from './loan.js';
import { partialsFor, readInputs, takeOver } from './recording.js';
import { isTraced, type Partials, record, recordOpaque, tracedAlias } from './trace.js';
import type { Cotangent } from './types.js';

/** What the forward half of a custom gradient returns. */
export interface ForwardResult<Output, Saved> {
  /** The function's result: a tensor or a tree. */
  readonly output: Output;
  /** A tree with all that `backward` needs. Its tensors are held for as long as a pullback needs them. */
  readonly saved?: Saved;
}

/** A function with a gradient of its own. */
export interface CustomGradient<Inputs extends unknown[], Output, Saved> {
  /** For error messages. */
  readonly name: string;
  /** Computes the result. It is not differentiated, and runs in a scope. */
  forward(...inputs: Inputs): ForwardResult<Output, Saved>;
  // `[]` allows nothing more. It makes the compiler read an array literal as a tuple.
  /** Gives a gradient for each input, in order, or `undefined` for zero. Absent cotangents come as zeros. */
  backward(cotangent: NoInfer<Output>, saved: Saved): Cotangent<NoInfer<Inputs>> | [];
}

/** A function with a gradient of its own, where both halves may wait. */
export interface CustomGradientAsync<Inputs extends unknown[], Output, Saved> {
  /** For error messages. */
  readonly name: string;
  /** Computes the result. It is not differentiated, and runs in an asynchronous scope: see `Context.scopeAsync`. */
  forward(...inputs: Inputs): Promise<ForwardResult<Output, Saved>>;
  /** Gives a gradient for each input, in order. It runs in an asynchronous scope too. */
  backward(cotangent: NoInfer<Output>, saved: Saved): Promise<Cotangent<NoInfer<Inputs>> | []>;
}

/**
 * Makes a differentiable function from its two halves. It has higher orders if `backward` is written with
 * differentiable operators and only inputs and outputs are saved; otherwise asking for one is an error.
 *
 * @example
 * ```ts
 * const double = customGradient({
 *   name: 'double',
 *   forward: (x: Tensor<'f32'>) => ({ output: add(x, x) }),
 *   backward: (cotangent) => [cotangent], // as if it were the identity
 * });
 * const x = ctx.tensor([1, 2], [2]);
 * const [dx] = vjp(double, [x]).pullback(x);
 * console.log(await dx.read()); // [1, 2]
 * ```
 */
export function customGradient<Inputs extends unknown[], Output, Saved = undefined>(
  definition: CustomGradient<Inputs, Output, Saved>,
): (...inputs: Inputs) => Output {
  checkDefinition('customGradient', definition);
  return (...inputs) => {
    const { tree, context } = readInputs(definition.name, inputs);
    return context.scope(() => {
      const call = new CustomCall(definition.name, tree, tree.tensors);
      return call.finish(definition.forward(...call.arguments()), false, (cotangent, saved) =>
        call.gradients(definition.backward(cotangent, saved)),
      );
    });
  };
}

/**
 * `customGradient` for work that waits, such as a collective. Differentiate it with `vjpAsync`. Either half rejects with
 * `OVERWRITTEN` if other code writes to one of its arguments before it ends.
 *
 * @example
 * ```ts
 * const double = customGradientAsync({
 *   name: 'double',
 *   forward: async (x: Tensor<'f32'>) => ({ output: add(x, x) }),
 *   backward: async (cotangent) => [cotangent], // as if it were the identity
 * });
 * const x = ctx.tensor([1, 2], [2]);
 * const [dx] = await (await vjpAsync(double, [x])).pullback(x);
 * console.log(await dx.read()); // [1, 2]
 * ```
 */
export function customGradientAsync<Inputs extends unknown[], Output, Saved = undefined>(
  definition: CustomGradientAsync<Inputs, Output, Saved>,
): (...inputs: Inputs) => Promise<Output> {
  checkDefinition('customGradientAsync', definition);
  return async (...inputs) => {
    const { name } = definition;
    const { tree, context } = readInputs(name, inputs);
    return context.scopeAsync(async (scope) => {
      // Handles of our own, since the caller may dispose of its own while we wait.
      const call = new CustomCall(name, tree, tree.tensors.map(tracedAlias));
      const backward = (cotangent: Output, saved: Saved): Promise<Partials> =>
        context.scopeAsync(async (own) => {
          const gradients = await takeOver(own, () => definition.backward(cotangent, saved));
          return call.gradients(gradients).map((gradient) => gradient && tracedAlias(gradient));
        });
      const loan = new Loan(call.detached);
      const result = await takeOver(scope, () => definition.forward(...call.arguments()));
      loan.check(name, 'an input');
      return scope.run(() => call.finish(result, true, backward));
    });
  };
}

function checkDefinition(operator: string, definition: { name: unknown; forward: unknown; backward: unknown }): void {
  if (typeof definition?.name !== 'string') {
    throw argumentError('INVALID_ARGUMENT', operator, 'name', 'a string', definition?.name);
  }
  checkFunction(operator, 'forward', definition.forward);
  checkFunction(operator, 'backward', definition.backward);
}

/** One call of a function with a custom gradient. */
class CustomCall<Inputs extends unknown[]> {
  /** The handles that the forward half sees: the inputs without their history. */
  readonly detached: readonly Tensor[];
  /** For each handle that the forward half saw, the one that stands for it in the traces. */
  private readonly traced: Map<Tensor, Tensor>;

  constructor(
    private readonly name: string,
    private readonly tree: Tree<Inputs>,
    /** Live handles on the tree's tensors, with their history. */
    private readonly inputs: readonly Tensor[],
  ) {
    this.detached = inputs.map((input) => input.alias());
    this.traced = new Map(this.detached.map((handle, at) => [handle, inputs[at]]));
  }

  /** What to call the forward half with. */
  arguments(): Inputs {
    return this.tree.map((_, at) => this.detached[at]);
  }

  /** Records the call, and gives the output with its history. */
  finish<Output, Saved>(
    result: ForwardResult<Output, Saved>,
    isAsync: boolean,
    backward: (cotangent: Output, saved: Saved) => Partials | Promise<Partials>,
  ): Output {
    const { name, inputs } = this;
    const outputTree = new Tree(name, 'output', result?.output);
    const savedTree = new Tree(name, 'saved', result?.saved as Saved, { opensResources: true });
    if (outputTree.tensors.length === 0) {
      throw argumentError(
        'INVALID_ARGUMENT',
        name,
        'the result of forward',
        '{ output, saved } with a tensor in output',
        result,
      );
    }
    for (const tensor of [...outputTree.tensors, ...savedTree.tensors]) {
      checkTensor(name, 'each result of forward', tensor);
      if (isTraced(tensor)) {
        throw new WgopsError(
          'INVALID_ARGUMENT',
          name,
          'forward used a tensor being differentiated that is not among its inputs',
        );
      }
    }
    const output = outputTree.map((tensor) => {
      const alias = tensor.alias();
      if (!this.traced.has(tensor)) this.traced.set(tensor, alias);
      return alias;
    });
    const saved = savedTree.tensors.map((tensor) => this.traced.get(tensor) ?? this.intermediate(tensor));
    const outputs = new Tree(name, 'output', output).tensors;
    record({
      name,
      inputs,
      outputs,
      saved,
      isAsync,
      backward: (cotangents, held) => {
        const cotangent = outputTree.map(
          ({ context, shape, dtype }, at) => cotangents[at] ?? context.zeros(shape, dtype),
        );
        return backward(
          cotangent,
          savedTree.map((_, at) => held[at]),
        );
      },
    });
    return output;
  }

  /** The gradients that the backward half gave, checked and by position. */
  gradients(tree: unknown): Partials {
    return partialsFor(this.name, 'the result of backward', this.tree, tree);
  }

  /** A saved intermediate depends on the inputs in a way that no trace has seen. */
  private intermediate(tensor: Tensor): Tensor {
    const alias = tensor.alias();
    const why = 'it has no second-order gradient, since it saves a tensor that is neither an input nor an output';
    recordOpaque(this.name, this.inputs, [alias], why);
    return alias;
  }
}
