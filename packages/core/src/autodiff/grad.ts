import { FLOAT_DTYPES } from '../dtype.js';
import { argumentError, checkFunction } from '../errors.js';
import { checkTensor, Tensor } from '../tensor.js';
import { readInputs, takeOver } from './recording.js';
import type { Cotangent, Gradient, Objective, ValueAndGrad } from './types.js';
import { vjpAs, vjpAsyncAs } from './vjp.js';

/** The cotangent that a gradient starts from. */
function seedFor<Value extends Objective>(operator: string, value: Value): Cotangent<Value> {
  const hasFields = !(value instanceof Tensor) && 'loss' in value;
  const [name, loss] = hasFields ? ['the loss in the result of f', value.loss] : ['the result of f', value];
  if (!(loss instanceof Tensor)) {
    throw argumentError('INVALID_ARGUMENT', operator, name, `a tensor${hasFields ? '' : ', or { loss, … }'}`, loss);
  }
  checkTensor(operator, name, loss, { dtypes: FLOAT_DTYPES });
  if (loss.size !== 1) throw argumentError('INVALID_SHAPE', operator, name, 'one number (use vjp for more)', loss);
  const one = loss.context.tensor([1], loss.shape, loss.dtype);
  return (hasFields ? { loss: one } : one) as Cotangent<Value>;
}

function evaluate<Input, Rest extends unknown[], Value extends Objective>(
  operator: string,
  f: (input: Input, ...rest: Rest) => Value,
  input: Input,
  rest: Rest,
): ValueAndGrad<Value, Input> {
  const { output, pullback } = vjpAs(operator, (traced: Input) => f(traced, ...rest), [input]);
  return { value: output, grad: pullback(seedFor(operator, output))[0] };
}

/** Turns a function with a one-element result into one that gives the gradient for its first argument, a tree. */
export function grad<Input, Rest extends unknown[]>(
  f: (input: Input, ...rest: Rest) => Objective,
): (input: Input, ...rest: Rest) => Gradient<Input> {
  checkFunction('grad', 'f', f);
  return (input, ...rest) => readInputs('grad', [input]).context.scope(() => evaluate('grad', f, input, rest).grad);
}

/** Like `grad`, but the new function gives the result too. To get more out of `f`, return `{ loss, … }`. */
export function valueAndGrad<Input, Rest extends unknown[], Value extends Objective>(
  f: (input: Input, ...rest: Rest) => Value,
): (input: Input, ...rest: Rest) => ValueAndGrad<Value, Input> {
  checkFunction('valueAndGrad', 'f', f);
  return (input, ...rest) =>
    readInputs('valueAndGrad', [input]).context.scope(() => evaluate('valueAndGrad', f, input, rest));
}

/**
 * `valueAndGrad` for a function that waits, or that has an asynchronous gradient. See `vjpAsync` for lifetimes.
 *
 * @example
 * ```ts
 * const loss = async (x: Tensor<'f32'>) => sumTo(add(x, x), []);
 * const result = await valueAndGradAsync(loss)(ctx.tensor([1, 2], [2]));
 * console.log(await result.value.read(), await result.grad.read()); // [6], [2, 2]
 * ```
 */
export function valueAndGradAsync<Input, Rest extends unknown[], Value extends Objective>(
  f: (input: Input, ...rest: Rest) => Value | Promise<Value>,
): (input: Input, ...rest: Rest) => Promise<ValueAndGrad<Value, Input>> {
  const operator = 'valueAndGradAsync';
  checkFunction(operator, 'f', f);
  return async (input, ...rest) =>
    readInputs(operator, [input]).context.scopeAsync(async (scope) => {
      const { output, pullback } = await takeOver(scope, () =>
        vjpAsyncAs<[Input], Value>(operator, (traced) => f(traced, ...rest), [input]),
      );
      scope.add(pullback);
      const [gradient] = await pullback(scope.run(() => seedFor(operator, output)));
      return { value: output, grad: gradient };
    });
}
