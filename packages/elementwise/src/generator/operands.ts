// The checks of a call's operands.
import { type DType, type Shape, Tensor } from '@wgops/core';
import { argumentError, broadcastsTo, checkDType, checkInteger } from '@wgops/core/internal';
import { broadcastShapes, checkTensor } from '@wgops/core/kernel';
import type { Definition } from './definition.js';

/** Throws unless a tensor of `dtype` can meet `value`: a float rounds, but an integer is never wrapped or cut. */
export function checkNumber(operator: string, argument: string, value: number, dtype: DType): void {
  if (dtype === 'i32') checkInteger(operator, argument, value, -(2 ** 31), 2 ** 31 - 1);
  if (dtype === 'u32') checkInteger(operator, argument, value, 0, 2 ** 32 - 1);
}

/** The dtype of the first tensor that has to have the shared one, else of the first that may, else f32. */
function sharedDType({ name, parameters, dtypes }: Definition, operands: readonly unknown[]): DType {
  let fallback: DType | undefined;
  for (let at = 0; at < parameters.length; at++) {
    const operand = operands[at];
    const own = parameters[at].dtypes;
    if (!(operand instanceof Tensor) || !own.includes('shared')) continue;
    if (own.length === 1) {
      if (!dtypes.includes(operand.dtype))
        checkDType(name, `the dtype of ${parameters[at].name}`, operand.dtype, dtypes);
      return operand.dtype;
    }
    if (dtypes.includes(operand.dtype)) fallback ??= operand.dtype;
  }
  return fallback ?? (dtypes.includes('f32') ? 'f32' : dtypes[0]);
}

/** The one of two shapes that the other broadcasts to, if either does. Usually one does, and nothing is allocated. */
function coveringShape(a: Shape, b: Shape): Shape | undefined {
  return a === b || broadcastsTo(b, a) ? a : broadcastsTo(a, b) ? b : undefined;
}

/** What a call's operands come to. */
export interface Checked {
  /** The first tensor among them. */
  readonly first: Tensor;
  readonly dtype: DType;
  readonly shape: Shape;
}

/** Throws unless the operands are live tensors of one context and numbers, with dtypes and shapes that agree. */
export function checkOperands(definition: Definition, operands: readonly unknown[]): Checked {
  const { name, parameters } = definition;
  const dtype = sharedDType(definition, operands);
  let first: Tensor | undefined;
  let shape: Shape | undefined;
  for (let at = 0; at < parameters.length; at++) {
    const operand = operands[at];
    const { name: argument, kind, dtypes } = parameters[at];
    if (typeof operand === 'number' && kind === 'number') {
      checkNumber(name, argument, operand, dtype);
      continue;
    }
    if (!(operand instanceof Tensor) && kind === 'number') {
      throw argumentError('INVALID_ARGUMENT', name, argument, 'a tensor or a number', operand);
    }
    checkTensor(name, argument, operand, { context: first?.context });
    if (!(operand.dtype === dtype && dtypes.includes('shared')) && !dtypes.includes(operand.dtype)) {
      const allowed = new Set(dtypes.map((own) => (own === 'shared' ? dtype : own)));
      checkDType(name, `the dtype of ${argument}`, operand.dtype, [...allowed]);
    }
    shape = first ? shape && coveringShape(shape, operand.shape) : operand.shape;
    first ??= operand;
  }
  if (!first) {
    const names = parameters.map((parameter) => parameter.name).join(' or ');
    throw argumentError('INVALID_ARGUMENT', name, names, 'a tensor', operands.slice(0, parameters.length));
  }
  if (shape) return { first, dtype, shape };
  const shapes: Record<string, Shape> = {};
  for (const [at, { name: argument }] of parameters.entries()) {
    const operand = operands[at];
    if (operand instanceof Tensor) shapes[argument] = operand.shape;
  }
  return { first, dtype, shape: broadcastShapes(name, shapes) };
}
