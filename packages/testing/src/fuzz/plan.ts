// A call as data, so that it can be spoiled, printed, and made in any context.
import type { Context, DType, Shape } from '@wgops/core';
import { describeValue } from '@wgops/core/internal';
import { isFloat } from '../arrays.js';

/** Where a planned tensor is: in the call's context, on a buffer of exactly its size, freed, or in another context. */
export type Place = 'own' | 'wrapped' | 'disposed' | 'foreign';

/** A tensor to be. One that occurs twice in a call is one tensor. */
export class PlannedTensor {
  constructor(
    readonly shape: Shape,
    readonly dtype: DType,
    readonly values: readonly number[],
    readonly place: Place = 'own',
  ) {}

  at(place: Place): PlannedTensor {
    return new PlannedTensor(this.shape, this.dtype, this.values, place);
  }
}

/** A call to be. Its arguments may hold planned tensors and other planned calls, in arrays and plain objects. */
export class PlannedCall {
  constructor(
    readonly run: (...args: unknown[]) => unknown,
    readonly args: readonly unknown[],
    readonly isDifferentiable: boolean = true,
  ) {}

  with(args: readonly unknown[]): PlannedCall {
    return new PlannedCall(this.run, args, this.isDifferentiable);
  }

  /** For a call that `vjp` refuses, such as an update in place. */
  forwardOnly(): PlannedCall {
    return new PlannedCall(this.run, this.args, false);
  }
}

/** Stands for the context that the call is made in. */
export const CONTEXT = Symbol('context') as unknown as Context;

/** Any function. */
export type Operator = (...args: never[]) => unknown;

/** Plans a call of `run`. */
export function call(run: Operator, ...args: unknown[]): PlannedCall {
  return new PlannedCall(run as PlannedCall['run'], args);
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

/** `node` with each of its children replaced. A leaf comes back as it is. */
export function mapChildren(node: unknown, replace: (child: unknown, key: string) => unknown): unknown {
  if (node instanceof PlannedCall) return node.with(mapChildren(node.args, replace) as unknown[]);
  if (Array.isArray(node)) return node.map((child, at) => replace(child, String(at)));
  if (!isRecord(node)) return node;
  return Object.fromEntries(Object.entries(node).map(([key, child]) => [key, replace(child, key)]));
}

/** The distinct planned tensors under `node`, in order. */
export function tensorsIn(node: unknown, found = new Set<PlannedTensor>()): PlannedTensor[] {
  if (node instanceof PlannedTensor) found.add(node);
  else mapChildren(node, (child) => tensorsIn(child, found));
  return [...found];
}

/** Whether the call has a gradient to take. */
export function hasGradient(planned: PlannedCall): boolean {
  return planned.isDifferentiable && tensorsIn(planned).some(({ dtype }) => isFloat(dtype));
}

/** `node` with `change` applied to each planned tensor, once. */
export function mapPlanned<T>(node: T, change: (tensor: PlannedTensor) => unknown): T {
  const changed = new Map(tensorsIn(node).map((tensor) => [tensor, change(tensor)]));
  const visit = (child: unknown): unknown =>
    child instanceof PlannedTensor ? changed.get(child) : mapChildren(child, visit);
  return visit(node) as T;
}

/** A plan as code, more or less. Tensors are numbered, so that one that occurs twice shows. */
export function format(node: unknown, tensors: readonly PlannedTensor[] = tensorsIn(node)): string {
  const list = (items: readonly unknown[]): string =>
    [...items.slice(0, 12).map((item) => format(item, tensors)), ...(items.length > 12 ? ['…'] : [])].join(', ');
  if (node instanceof PlannedTensor) {
    const place = node.place === 'own' ? '' : `${node.place} `;
    return `${place}${node.dtype}[${node.shape}]#${tensors.indexOf(node)}`;
  }
  if (node instanceof PlannedCall) return `${node.run.name}(${list(node.args)})`;
  if (Array.isArray(node)) return `[${list(node)}]`;
  if (!isRecord(node)) return describeValue(node);
  return `{ ${Object.entries(node)
    .map(([key, child]) => `${key}: ${format(child, tensors)}`)
    .join(', ')} }`;
}
