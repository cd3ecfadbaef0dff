import { argumentError, checkFunction, WgopsError } from '../errors.js';
import { checkTensor, type Tensor } from '../tensor.js';
import { mapTree, tensorsOf } from '../tree.js';
import { contextOf, partialsFor, takeOver } from './recording.js';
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
  /** Gives a gradient for each input, in order, or `undefined` for zero. Absent cotangents come as zeros. */
  backward(cotangent: NoInfer<Output>, saved: Saved): Cotangent<NoInfer<Inputs>>;
}

/** A function with a gradient of its own, where both halves may wait. */
export interface CustomGradientAsync<Inputs extends unknown[], Output, Saved> {
  /** For error messages. */
  readonly name: string;
  /** Computes the result. The tensors that it makes and returns are taken over; it frees any others itself. */
  forward(...inputs: Inputs): Promise<ForwardResult<Output, Saved>>;
  /** Gives a gradient for each input, in order. The tensors that it makes and returns are taken over. */
  backward(cotangent: NoInfer<Output>, saved: Saved): Promise<Cotangent<NoInfer<Inputs>>>;
}

/**
 * Makes a differentiable function from its two halves. It has higher orders if `backward` is written with
 * differentiable operators and only inputs and outputs are saved; otherwise asking for one is an error.
 */
export function customGradient<Inputs extends unknown[], Output, Saved = undefined>(
  definition: CustomGradient<Inputs, Output, Saved>,
): (...inputs: Inputs) => Output {
  checkDefinition('customGradient', definition);
  return (...inputs) =>
    contextOf(definition.name, inputs).scope(() => {
      const call = new CustomCall(definition.name, inputs);
      return call.finish(definition.forward(...call.detach()), false, (cotangent, saved) =>
        call.gradients(definition.backward(cotangent, saved)),
      );
    });
}

/** `customGradient` for work that waits, such as a collective. Differentiate it with `vjpAsync`. */
export function customGradientAsync<Inputs extends unknown[], Output, Saved = undefined>(
  definition: CustomGradientAsync<Inputs, Output, Saved>,
): (...inputs: Inputs) => Promise<Output> {
  checkDefinition('customGradientAsync', definition);
  return async (...inputs) => {
    const context = contextOf(definition.name, inputs);
    const backward = async (cotangent: Output, saved: Saved): Promise<Partials> => {
      const scope = context.createScope();
      try {
        const result = await takeOver(scope, () => definition.backward(cotangent, saved));
        return call.gradients(result).map((gradient) => gradient && tracedAlias(gradient));
      } finally {
        scope.dispose();
      }
    };
    const scope = context.createScope();
    // Handles of our own, since the caller may dispose of its own while we wait.
    const call = new CustomCall(
      definition.name,
      scope.run(() => mapTree(inputs, tracedAlias) as Inputs),
    );
    try {
      const detached = scope.run(() => call.detach());
      const result = await takeOver(scope, () => definition.forward(...detached));
      return scope.release(scope.run(() => call.finish(result, true, backward)));
    } finally {
      scope.dispose();
    }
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
  private readonly inputs: Inputs;
  /** For each handle that the forward half saw, the one that stands for it in the traces. */
  private readonly traced = new Map<Tensor, Tensor>();

  constructor(
    private readonly name: string,
    inputs: Inputs,
  ) {
    this.inputs = mapTree(inputs, (tensor) => tensor) as Inputs;
  }

  /** The inputs without their history. */
  detach(): Inputs {
    return mapTree(this.inputs, (tensor) => {
      const detached = tensor.alias();
      this.traced.set(detached, tensor);
      return detached;
    }) as Inputs;
  }

  /** Records the call, and gives the output with its history. */
  finish<Output, Saved>(
    result: ForwardResult<Output, Saved>,
    isAsync: boolean,
    backward: (cotangent: Output, saved: Saved) => Partials | Promise<Partials>,
  ): Output {
    const { name } = this;
    if (tensorsOf(result?.output).length === 0) {
      throw argumentError(
        'INVALID_ARGUMENT',
        name,
        'the result of forward',
        '{ output, saved } with a tensor in output',
        result,
      );
    }
    for (const tensor of tensorsOf(result)) {
      checkTensor(name, 'each result of forward', tensor);
      if (isTraced(tensor)) {
        throw new WgopsError(
          'INVALID_ARGUMENT',
          name,
          'forward used a tensor being differentiated that is not among its inputs',
        );
      }
    }
    const inputs = tensorsOf(this.inputs);
    const output = mapTree(result.output, (tensor) => {
      const alias = tensor.alias();
      if (!this.traced.has(tensor)) this.traced.set(tensor, alias);
      return alias;
    }) as Output;
    const saved = tensorsOf(result.saved).map((tensor) => this.traced.get(tensor) ?? this.intermediate(inputs, tensor));
    const form = mapTree(output, (tensor) => tensor);
    const outputs = tensorsOf<unknown>(output);
    record({
      name,
      inputs,
      outputs,
      saved,
      isAsync,
      backward: (cotangents, held) => {
        const filled = outputs.map(({ context, shape, dtype }, at) => cotangents[at] ?? context.zeros(shape, dtype));
        return backward(refill(form, filled) as Output, refill(result.saved, held) as Saved);
      },
    });
    return output;
  }

  /** The gradients that the backward half gave, checked and by position. */
  gradients(tree: unknown): Partials {
    return partialsFor(this.name, 'the result of backward', this.inputs, tree);
  }

  /** A saved intermediate depends on the inputs in a way that no trace has seen. */
  private intermediate(inputs: readonly Tensor[], tensor: Tensor): Tensor {
    const alias = tensor.alias();
    const why = 'it has no second-order gradient, since it saves a tensor that is neither an input nor an output';
    recordOpaque(this.name, inputs, [alias], why);
    return alias;
  }
}

/** A tree in the form of `form`, with `tensors` in place of its own. */
function refill(form: unknown, tensors: readonly Tensor[]): unknown {
  let at = 0;
  return mapTree(form, () => tensors[at++]);
}
