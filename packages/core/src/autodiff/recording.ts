import type { Context } from '../context.js';
import { isFloat } from '../dtype.js';
import { argumentError, checkFunction, WgopsError } from '../errors.js';
import { isKept, type Scope } from '../scope.js';
import { checkTensor, nextSerial, type Tensor, type TensorSpec } from '../tensor.js';
import { mapTree, matchTree, tensorsOf } from '../tree.js';
import { backpropagate, Cotangents, nodesToRun } from './backpropagate.js';
import { enrol, type Origin, type Partials, specOf, Trace, tracedAlias } from './trace.js';

/** The context of the tensors in a call's arguments, which must all be live and in the same one. */
export function contextOf(operator: string, inputs: unknown): Context {
  const tensors = tensorsOf(inputs);
  if (!Array.isArray(inputs) || tensors.length === 0) {
    throw argumentError('INVALID_ARGUMENT', operator, 'the inputs', 'an array with a tensor in it', inputs);
  }
  const { context } = tensors[0];
  for (const tensor of tensors) checkTensor(operator, 'each input', tensor, { context });
  return context;
}

/** The tensors that `tree` holds for those of `model`, checked against them. */
export function partialsFor(operator: string, name: string, model: unknown, tree: unknown): Partials {
  const models = tensorsOf(model);
  return matchTree(operator, name, model, tree).map(({ path, value }, at) => {
    if (value === undefined) return undefined;
    const { shape, dtype, context } = models[at];
    checkTensor(operator, path, value, { shape, dtypes: [dtype], context });
    return value;
  });
}

/** Awaits `work`, and gives `scope` the tensors in its result that did not exist before. */
export async function takeOver<T>(scope: Scope, work: () => Promise<T>): Promise<T> {
  const first = nextSerial();
  const result = await work();
  scope.add(tensorsOf<unknown>(result).filter((tensor) => tensor.serial >= first));
  return result;
}

/** One run of a function under `vjp`: its traced inputs, its output, and the way back from one to the other. */
export class Recording {
  readonly context: Context;
  private readonly trace = new Trace();
  private readonly sources: { readonly origin: Origin | undefined; readonly spec: TensorSpec }[] = [];
  /** The forms of the two trees. Their tensors may be disposed by now: only shapes and dtypes are read. */
  private readonly inputs: unknown;
  private output: unknown;
  private sinks: (Origin | undefined)[] = [];
  private disposed = false;

  constructor(operator: string, f: unknown, inputs: readonly unknown[]) {
    checkFunction(operator, 'f', f);
    this.context = contextOf(operator, inputs);
    this.inputs = mapTree(inputs, (tensor) => tensor);
  }

  /** The arguments to call the function with. */
  begin(): unknown[] {
    // A sparse input's gradient needs its indices, though the input may be gone by then.
    for (const { structure } of tensorsOf(this.inputs)) structure?.hold(this);
    return mapTree(this.inputs, (tensor) => {
      const traced = isFloat(tensor.dtype) ? enrol(tracedAlias(tensor)) : undefined;
      this.sources.push({ origin: traced && this.trace.admit(traced), spec: specOf(tensor) });
      return traced ?? tensor;
    }) as unknown[];
  }

  /** Ends the trace, and frees what was computed from the inputs but is neither in the output nor kept. */
  end(operator: string, output: unknown): void {
    const results = tensorsOf(output);
    if (results.length === 0) {
      throw argumentError('INVALID_ARGUMENT', operator, 'the result of f', 'a tensor or a tree of tensors', output);
    }
    for (const result of results) checkTensor(operator, 'each result of f', result, { context: this.context });
    this.output = mapTree(output, (tensor) => tensor);
    this.sinks = results.map((result) => this.trace.originOf(result));
    this.freeMembers(new Set(results));
    this.trace.close();
  }

  /** The gradients of the inputs, which belong to `scope`. See `backpropagate` for what it yields. */
  *pullBack(scope: Scope, cotangent: unknown, canWait: boolean): Generator<Promise<Partials>, unknown, Partials> {
    if (this.disposed) throw new WgopsError('DISPOSED', 'pullback', 'the pullback has been disposed');
    const terms = partialsFor('pullback', 'cotangent', this.output, cotangent);
    const seeds = this.sinks.flatMap((origin, at) => (origin && terms[at] ? [{ origin, term: terms[at] }] : []));
    const nodes = nodesToRun(
      this.trace,
      seeds.map(({ origin }) => origin),
      canWait,
    );
    const cotangents = new Cotangents(scope);
    for (const { origin, term } of seeds) cotangents.add(origin, term);
    yield* backpropagate(this.context, nodes, cotangents);
    const gradients = scope.run(() =>
      this.sources.map(({ origin, spec }) => origin && this.gradientFrom(cotangents.get(origin), spec)),
    );
    return mapTree(
      this.inputs,
      () => gradients.shift(),
      () => undefined,
    );
  }

  dispose(): void {
    this.disposed = true;
    this.freeMembers(new Set());
    this.trace.dispose();
    for (const { structure } of tensorsOf(this.inputs)) structure?.release(this);
  }

  /** A gradient shares no memory, so that updating one in place changes neither another nor the caller's cotangent. */
  private gradientFrom(sum: Tensor | undefined, { shape, dtype }: TensorSpec): Tensor {
    if (!sum) return this.context.zeros(shape, dtype);
    return enrol(sum.storage.handles > 1 ? sum.clone() : sum);
  }

  private freeMembers(except: ReadonlySet<Tensor>): void {
    for (const member of this.trace.members) {
      if (!except.has(member) && !isKept(member)) member.dispose();
    }
  }
}
