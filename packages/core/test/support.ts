import type { Context, Tensor } from '@wgops/core';
import { type ElementwiseSignature, type Kernel, Operator } from '@wgops/core/kernel';
import { heldBytes, valuesOf } from '@wgops/testing';
import { afterEach, beforeEach, expect } from 'vitest';

/** Fails each test that ends with more memory than it began with, once the tensors from `vector` are freed. */
export function leakFreeVectors(context: Context): (...values: number[]) => Tensor<'f32'> {
  const made: Tensor[] = [];
  let before = 0;
  beforeEach(() => {
    before = heldBytes(context);
  });
  afterEach(() => {
    for (const tensor of made.splice(0)) tensor.dispose();
    expect(heldBytes(context)).toBe(before);
  });
  return (...values) => {
    const tensor = context.keep(context.tensor(values, [values.length]));
    made.push(tensor);
    return tensor;
  };
}

/** The elements of a tensor, which this disposes of. */
export function consume(tensor: Tensor): Promise<number[]> {
  return valuesOf(tensor).finally(() => tensor.dispose());
}

type Unary = ElementwiseSignature<'x'>;

/** An f32 operator with one kernel, whose result has the shape of its input. */
export function unary(
  name: string,
  backend: string,
  run: Kernel<Unary>['run'],
  gradient?: Operator<Unary>['gradient'],
): (x: Tensor, out?: Tensor) => Tensor {
  const operator = new Operator<Unary>({
    name,
    kernels: [{ backend, dtypes: ['f32'], variant: 'only', run }],
    gradient,
  });
  return (x, out) =>
    operator.run(x.context, { dtype: 'f32', inputs: { x }, outputs: { out: x }, into: { out }, attributes: undefined })
      .out;
}
