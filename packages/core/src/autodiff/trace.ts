import { isFloat } from '../dtype.js';
import { WgopsError } from '../errors.js';
import { Scope } from '../scope.js';
import type { Tensor, TensorSpec } from '../tensor.js';
import { recordCall } from './operator-call.js';

/** Cotangents or gradients by position. An absent one is zero. */
export type Partials = readonly (Tensor | undefined)[];

/** One recorded call: how to get from its outputs' cotangents to its inputs' gradients. */
export interface Step {
  readonly name: string;
  readonly inputs: readonly Tensor[];
  readonly outputs: readonly Tensor[];
  readonly saved: readonly Tensor[];
  readonly isAsync?: boolean;
  /** `needed` says which inputs lead back to the trace's own. */
  backward(cotangents: Partials, saved: readonly Tensor[], needed: readonly boolean[]): Partials | Promise<Partials>;
}

/** A tensor, with the version that its storage had when it was put aside. */
export interface Versioned {
  readonly tensor: Tensor;
  readonly version: number;
}

export function versioned(tensor: Tensor): Versioned {
  return { tensor, version: tensor.storage.version };
}

export function isOverwritten({ tensor, version }: Versioned): boolean {
  return tensor.storage.version !== version;
}

/** A step as one trace remembers it. It holds on to no tensor but its own handles on the saved ones. */
export interface Node extends Pick<Step, 'name' | 'isAsync' | 'backward'> {
  readonly inputs: readonly (Origin | undefined)[];
  readonly saved: readonly Versioned[];
  readonly outputs: readonly Origin[];
}

/** A value in one trace. Cotangents gather here on the way back. */
export interface Origin {
  readonly trace: Trace;
}

/** A tensor's origin in each trace that it is part of. */
export type History = readonly Origin[];

/** The record of one differentiated function. It is open while the function runs. */
export class Trace {
  open = true;
  nodes: Node[] = [];
  /** The handles that have been given a place in this trace, while it is open. */
  members: Tensor[] = [];
  /** Operators reach it through a trace, so that a bundle without `vjp` or `grad` leaves it out. */
  readonly recordCall: typeof recordCall = recordCall;

  /** Makes `tensor` a new value of this trace. */
  admit(tensor: Tensor): Origin {
    const origin = { trace: this };
    tensor.history = [...historyOf(tensor), origin];
    this.members.push(tensor);
    return origin;
  }

  originOf(tensor: Tensor): Origin | undefined {
    return tensor.history.find((origin) => origin.trace === this);
  }

  /** Every tensor that was part of the trace still leads to it, so it lets go of all that it holds. */
  close(): void {
    this.open = false;
    this.nodes = [];
    this.members = [];
  }
}

function historyOf(tensor: Tensor): History {
  return tensor.history.filter((origin) => origin.trace.open);
}

/** Whether a running `vjp` or `grad` is differentiating through `tensor`. */
export function isTraced(tensor: Tensor): boolean {
  return tensor.history.some((origin) => origin.trace.open);
}

/** Another handle on `tensor` that is the same value to every open trace. */
export function tracedAlias<T extends Tensor>(tensor: T): T {
  const alias = tensor.alias();
  alias.history = historyOf(tensor);
  return alias as T;
}

/** Has the open traces that `tensor` is a value of free it with their other intermediates. Returns `tensor`. */
export function addToTraces(tensor: Tensor): Tensor {
  for (const { trace } of historyOf(tensor)) trace.members.push(tensor);
  return tensor;
}

/** Records `step` in every open trace that one of its inputs is part of. Its outputs must be new handles. */
export function record({ name, inputs, outputs, saved, isAsync, backward }: Step): void {
  const traces = [...new Set(inputs.flatMap((input) => historyOf(input).map((origin) => origin.trace)))];
  // All outputs get their history first, since a saved output must be differentiable in the other traces.
  const origins = traces.map((trace) =>
    outputs.map((output) => (isFloat(output.dtype) ? trace.admit(output) : { trace })),
  );
  for (const [at, trace] of traces.entries()) {
    const held = saved.map((original) => {
      const tensor = tracedAlias(original);
      Scope.disown(tensor);
      return versioned(tensor);
    });
    const sources = inputs.map((input) => trace.originOf(input));
    trace.nodes.push({ name, isAsync, backward, inputs: sources, saved: held, outputs: origins[at] });
  }
}

/** Records that `outputs` depend on `inputs` in a way that cannot be differentiated. */
export function recordOpaque(name: string, inputs: readonly Tensor[], outputs: readonly Tensor[], why: string): void {
  const backward = (): never => {
    throw new WgopsError('NO_GRADIENT', name, why);
  };
  record({ name, inputs, outputs, saved: [], backward });
}

/** A tensor's shape and dtype, to be remembered without the tensor. */
export function specOf({ shape, dtype }: Tensor): TensorSpec {
  return { shape, dtype };
}
