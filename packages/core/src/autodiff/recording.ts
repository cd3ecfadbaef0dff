import type { Context } from '../context.js';
import { isFloat } from '../dtype.js';
import { argumentError, checkFunction, WgopsError } from '../errors.js';
import { isKept, reachable, type Scope } from '../scope.js';
import { checkTensor, cloneOf, nextSerial, Tensor } from '../tensor.js';
import { Tree } from '../tree.js';
import { backpropagate, Cotangents, nodesToRun } from './backpropagate.js';
import { addToTraces, type Node, type Origin, type Partials, Trace, tracedAlias } from './trace.js';

/** The inputs become the arguments of a call, and those must fit on the stack. */
const MAX_INPUTS = 2 ** 15;

/** A call's arguments, and the context of their tensors, which must all be live and in the same one. */
export function readInputs<Inputs>(operator: string, inputs: Inputs): { tree: Tree<Inputs>; context: Context } {
  const tree = new Tree(operator, 'inputs', inputs);
  if (!Array.isArray(inputs) || tree.tensors.length === 0) {
    throw argumentError('INVALID_ARGUMENT', operator, 'the inputs', 'an array with a tensor in it', inputs);
  }
  if (inputs.length > MAX_INPUTS) {
    const expected = `at most ${MAX_INPUTS} (pass more as one array)`;
    throw argumentError('TOO_LARGE', operator, 'the number of inputs', expected, inputs.length);
  }
  const { context } = tree.tensors[0];
  for (const tensor of tree.tensors) checkTensor(operator, 'each input', tensor, { context });
  return { tree, context };
}

/** The tensors that `tree` holds for those of `model`, checked against them. */
export function partialsFor(operator: string, name: string, model: Tree, tree: unknown): Partials {
  return model.match(operator, name, tree).map(({ path, value }, at) => {
    if (value === undefined) return undefined;
    const { shape, dtype, context } = model.tensors[at];
    checkTensor(operator, path, value, { shape, dtypes: [dtype], context });
    return value;
  });
}

/** Awaits `work`, and gives `scope` the tensors in its result that did not exist before. */
export async function takeOver<T>(scope: Scope, work: () => Promise<T>): Promise<T> {
  const first = nextSerial();
  const result = await work();
  scope.add([...reachable(result)].filter((item) => item instanceof Tensor && item.serial >= first));
  return result;
}

/** One run of a function under `vjp`: its traced inputs, its output, and the way back from one to the other. */
export class Recording {
  readonly context: Context;
  private readonly trace = new Trace();
  private readonly nodes: Node[] = this.trace.nodes;
  /** The tensors of the two trees may be disposed by now: only shapes and dtypes are read. */
  private readonly inputs: Tree<unknown>;
  private output!: Tree;
  private readonly sources: (Origin | undefined)[] = [];
  private sinks: (Origin | undefined)[] = [];
  private disposed = false;

  constructor(
    private readonly operator: string,
    f: unknown,
    inputs: readonly unknown[],
  ) {
    checkFunction(operator, 'f', f);
    ({ tree: this.inputs, context: this.context } = readInputs(operator, inputs));
  }

  /** The arguments to call the function with. */
  begin(): unknown[] {
    // A sparse input's gradient needs its indices, though the input may be gone by then.
    for (const { structure } of this.inputs.tensors) structure?.hold(this);
    return this.inputs.map((tensor) => {
      const traced = isFloat(tensor.dtype) ? addToTraces(tracedAlias(tensor)) : undefined;
      this.sources.push(traced && this.trace.admit(traced));
      return traced ?? tensor;
    });
  }

  /** Ends the trace, and frees what was computed from the inputs but is neither in the output nor kept. */
  end(output: unknown): void {
    const { operator } = this;
    this.output = new Tree(operator, 'output', output);
    const results = this.output.tensors;
    if (results.length === 0) {
      throw argumentError('INVALID_ARGUMENT', operator, 'the result of f', 'a tensor or a tree of tensors', output);
    }
    for (const result of results) checkTensor(operator, 'each result of f', result, { context: this.context });
    this.sinks = results.map((result) => this.trace.originOf(result));
    this.close(new Set(results));
  }

  /** The gradients of the inputs, which belong to `scope`. See `backpropagate` for what it yields. */
  *pullBack(scope: Scope, cotangent: unknown, canWait: boolean): Generator<Promise<Partials>, unknown, Partials> {
    if (this.disposed) throw new WgopsError('DISPOSED', 'pullback', 'the pullback has been disposed');
    const terms = partialsFor('pullback', 'cotangent', this.output, cotangent);
    const seeds = this.sinks.flatMap((origin, at) => (origin && terms[at] ? [{ origin, term: terms[at] }] : []));
    const nodes = nodesToRun(
      this.nodes,
      seeds.map(({ origin }) => origin),
      canWait,
    );
    const cotangents = new Cotangents(scope);
    for (const { origin, term } of seeds) cotangents.add(origin, term);
    yield* backpropagate(this.context, nodes, cotangents);
    const gradientOf = (input: Tensor, at: number): Tensor | undefined => {
      const origin = this.sources[at];
      return origin && this.gradientFrom(cotangents.get(origin), input);
    };
    return scope.enter(() => this.inputs.map(gradientOf, () => undefined));
  }

  dispose(): void {
    this.disposed = true;
    this.close(new Set());
    for (const node of this.nodes.splice(0)) {
      for (const { tensor } of node.saved) tensor.dispose();
    }
    for (const { structure } of this.inputs.tensors) structure?.release(this);
  }

  /** A gradient shares no memory, so that updating one in place changes neither another nor the caller's cotangent. */
  private gradientFrom(sum: Tensor | undefined, { shape, dtype }: Tensor): Tensor {
    if (!sum) return this.context.zeros(shape, dtype);
    return addToTraces(sum.storage.handles > 1 ? cloneOf(sum) : sum);
  }

  private close(results: ReadonlySet<Tensor>): void {
    for (const member of this.trace.members) {
      if (!results.has(member) && !isKept(member)) member.dispose();
    }
    this.trace.close();
  }
}
