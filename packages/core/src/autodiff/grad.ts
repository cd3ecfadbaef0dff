import { FLOAT_DTYPES, type FloatDType } from '../dtype.js';
import { argumentError, checkFunction } from '../errors.js';
import { checkTensor, type Tensor } from '../tensor.js';
import { readInputs, takeOver } from './recording.js';
import type { Cotangent, Gradient, ValueAndGrad } from './types.js';
import { vjpAs, vjpAsyncAs } from './vjp.js';

/** The cotangent that a gradient starts from. */
function seedFor<Value extends Tensor>(operator: string, value: Value): Cotangent<Value> {
  checkTensor(operator, 'the result of f', value, { dtypes: FLOAT_DTYPES });
  if (value.size !== 1) {
    throw argumentError('INVALID_SHAPE', operator, 'the result of f', 'one number (use vjp for more)', value);
  }
  return value.context.tensor([1], value.shape, value.dtype) as Cotangent<Value>;
}

function evaluate<Input, Rest extends unknown[], Value extends Tensor<FloatDType>>(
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
  f: (input: Input, ...rest: Rest) => Tensor<FloatDType>,
): (input: Input, ...rest: Rest) => Gradient<Input> {
  checkFunction('grad', 'f', f);
  return (input, ...rest) => readInputs('grad', [input]).context.scope(() => evaluate('grad', f, input, rest).grad);
}

/** Like `grad`, but the new function gives the result too. */
export function valueAndGrad<Input, Rest extends unknown[], Value extends Tensor<FloatDType>>(
  f: (input: Input, ...rest: Rest) => Value,
): (input: Input, ...rest: Rest) => ValueAndGrad<Value, Input> {
  checkFunction('valueAndGrad', 'f', f);
  return (input, ...rest) =>
    readInputs('valueAndGrad', [input]).context.scope(() => evaluate('valueAndGrad', f, input, rest));
}

/** `valueAndGrad` for a function that waits, or that has an asynchronous gradient. See `vjpAsync` for lifetimes. */
export function valueAndGradAsync<Input, Rest extends unknown[], Value extends Tensor<FloatDType>>(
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
