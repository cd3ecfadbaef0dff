import type { Context } from '../context.js';
import type { FloatDType } from '../dtype.js';
import { WgopsError } from '../errors.js';
import { add } from '../ops/add/add.js';
import type { Scope } from '../scope.js';
import type { Tensor } from '../tensor.js';
import { Loan } from './loan.js';
import {
  isOverwritten,
  type Node,
  type Origin,
  type Partials,
  tracedAlias,
  type Versioned,
  versioned,
} from './trace.js';

/** The cotangents of a trace's values, each freed as soon as the node that made its value has used it. */
export class Cotangents {
  private readonly sums = new Map<Origin, Versioned>();

  constructor(private readonly scope: Scope) {}

  /** Adds a borrowed tensor to the cotangent of `origin`. */
  add(origin: Origin, term: Tensor): void {
    const sum = this.get(origin) as Tensor<FloatDType> | undefined;
    this.sums.set(origin, versioned(this.scope.run(() => (sum ? add(sum, term as typeof sum) : tracedAlias(term)))));
    sum?.dispose();
  }

  /** A lone term is not copied, so its owner can overwrite it while the walk waits. */
  get(origin: Origin): Tensor | undefined {
    const sum = this.sums.get(origin);
    if (!sum || !isOverwritten(sum)) return sum?.tensor;
    const detail = `a cotangent, ${sum.tensor}, was overwritten through \`out\` before it was used`;
    throw new WgopsError('OVERWRITTEN', 'pullback', detail);
  }
}

/** The nodes that lie between the trace's inputs and a cotangent, last first. Throws if one cannot run. */
export function nodesToRun(recorded: readonly Node[], seeded: readonly Origin[], canWait: boolean): Node[] {
  const reached = new Set<Origin | undefined>(seeded);
  const nodes: Node[] = [];
  for (const node of recorded.toReversed()) {
    if (!node.outputs.some((origin) => reached.has(origin))) continue;
    if (node.isAsync && !canWait) {
      throw new WgopsError('NO_GRADIENT', node.name, 'its gradient is asynchronous: use vjpAsync or valueAndGradAsync');
    }
    checkSaved(node);
    for (const origin of node.inputs) reached.add(origin);
    nodes.push(node);
  }
  return nodes;
}

function checkSaved({ name, saved }: Node): void {
  const stale = saved.find(isOverwritten);
  if (!stale) return;
  throw new WgopsError(
    'OVERWRITTEN',
    name,
    `its gradient needs ${stale.tensor}, which has been overwritten through \`out\``,
  );
}

/**
 * Carries `cotangents` back through `nodes`. It yields each asynchronous gradient's promise and is resumed with
 * the result, so that one walk serves both kinds of pullback.
 */
export function* backpropagate(
  context: Context,
  nodes: readonly Node[],
  cotangents: Cotangents,
): Generator<Promise<Partials>, void, Partials> {
  for (const node of nodes) {
    const incoming = node.outputs.map((origin) => cotangents.get(origin));
    if (!incoming.some(Boolean)) continue;
    // Other code may have run while an earlier node waited.
    checkSaved(node);
    const scope = context.createScope();
    try {
      const saved = node.saved.map(({ tensor }) => tensor);
      const gradients = node.isAsync
        ? yield* awaitBackward(scope, node, incoming, saved)
        : (scope.enter(() => node.backward(incoming, saved, node.inputs.map(Boolean))) as Partials);
      for (const [at, origin] of node.inputs.entries()) {
        const gradient = gradients[at];
        if (origin && gradient) cotangents.add(origin, gradient);
      }
    } finally {
      scope.dispose();
    }
    for (const cotangent of incoming) cotangent?.dispose();
  }
}

/** Runs an asynchronous node, and throws if other code writes to one of its arguments meanwhile. */
function* awaitBackward(
  scope: Scope,
  node: Node,
  incoming: Partials,
  saved: readonly Tensor[],
): Generator<Promise<Partials>, Partials, Partials> {
  const { loan, pending } = scope.enter(() => {
    const cotangents = incoming.map((cotangent) => cotangent && tracedAlias(cotangent));
    const held = saved.map(tracedAlias);
    const loan = new Loan([...cotangents.filter((cotangent) => cotangent !== undefined), ...held]);
    return { loan, pending: node.backward(cotangents, held, node.inputs.map(Boolean)) as Promise<Partials> };
  });
  const gradients = scope.add(yield pending);
  loan.check(node.name, 'a cotangent or saved tensor');
  return gradients;
}
