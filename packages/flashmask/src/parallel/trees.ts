import { customGradientAsync, mapTensors, type Tensor, tensorsOf, WgopsError } from '@wgops/core';
import { argumentError, checkInteger, checkOptions, DTYPES, NUMERIC_DTYPES } from '@wgops/core/internal';
import { checkTensor, Structured } from '@wgops/core/kernel';
import { agree, type Terms } from './agreement.js';
import { spread } from './buckets.js';
import { checked, inTurn } from './collective.js';
import type { Communicator } from './communicator.js';

/** Options of {@link allReduce}. */
export interface AllReduceOptions {
  /** This rank's link to the others. */
  readonly communicator: Communicator;
  /** How much of the tree travels at a time: 64 MiB by default. The call needs about four times that beside its result. */
  readonly bucketBytes?: number;
}

/** Options of {@link broadcast}. */
export interface BroadcastOptions extends AllReduceOptions {
  /** The rank whose values all get; 0 by default. */
  readonly root?: number;
}

type Name = 'allReduce' | 'broadcast';

/** The path of each tensor of a tree, in order. Mapping copies the branches and nothing else, which shows the way down. */
function pathsIn(operator: Name, tree: unknown): string[] {
  const paths: string[] = [];
  const entriesOf = (branch: object): Map<unknown, unknown> => {
    if (branch instanceof Map) return branch;
    return new Map(branch instanceof Set ? [...branch].entries() : (Object.entries(branch) as [unknown, unknown][]));
  };
  const visit = (original: unknown, copy: unknown, path: string): void => {
    if (Object.is(original, copy)) return;
    if (original instanceof Structured) {
      const expected = 'dense, since ranks may differ in their indices (if they do not, pass its values)';
      throw argumentError('INVALID_ARGUMENT', operator, path, expected, original);
    }
    if (typeof copy === 'number') {
      paths[copy] = path;
      return;
    }
    const children = entriesOf(original as object);
    for (const [key, child] of entriesOf(copy as object)) visit(children.get(key), child, `${path}.${String(key)}`);
  };
  visit(
    tree,
    mapTensors(tree, (_, index) => index as never),
    'tree',
  );
  return paths;
}

/** Checks the tree, and gives its form: ranks whose tensors came in another order would mix them up. */
function checkTree(operator: Name, tree: unknown): Terms {
  const [tensors, paths] = [tensorsOf(tree), pathsIn(operator, tree)];
  const rule = { context: tensors[0]?.context, dtypes: operator === 'allReduce' ? NUMERIC_DTYPES : DTYPES };
  const forms = tensors.map((tensor, index) => {
    checkTensor(operator, paths[index] ?? 'each tensor', tensor, rule);
    return [`tensor ${index} of the tree`, `${tensor} at ${paths[index]}`];
  });
  return Object.fromEntries(forms);
}

function overTree<T>(operator: Name, tree: T, options: BroadcastOptions): Promise<T> {
  const { communicator, bucketBytes = 2 ** 26, root = operator === 'broadcast' ? 0 : undefined } = options ?? {};
  const check = (): Terms => {
    checkOptions(operator, options, ['communicator', 'bucketBytes', ...(operator === 'broadcast' ? ['root'] : [])]);
    checkInteger(operator, 'bucketBytes', bucketBytes, 1, 2 ** 30);
    if (root !== undefined) checkInteger(operator, 'root', root, 0, communicator.size - 1);
    return checkTree(operator, tree);
  };
  return checked(operator, communicator, check, async (details) => {
    const tensors = tensorsOf(tree as unknown);
    const isEmpty = tensors.every(({ size }) => size === 0);
    const terms = { 'the call': operator, 'the number of tensors': tensors.length, bucketBytes, root };
    if (isEmpty) {
      await inTurn(communicator, () => agree(communicator, operator, { terms, details }));
      return mapTensors(tree as unknown, ({ context, shape, dtype }) => context.zeros(shape, dtype)) as T;
    }
    const call = { operator, communicator, context: tensors[0].context, terms, details };
    return customGradientAsync<[unknown], unknown>({
      name: operator,
      async forward(own) {
        const results = await spread(call, tensorsOf(own), bucketBytes, root);
        return { output: mapTensors(own, (_, index): Tensor => results[index]) };
      },
      backward: () => Promise.reject(new WgopsError('NO_GRADIENT', operator, 'it has no gradient')),
    })(tree) as Promise<T>;
  });
}

/**
 * The sum of a tensor, or of each in a tree, over all ranks. Every rank must call it, with a tree of the same form.
 * Floats are added in f32, in rank order, and rounded once, so every rank gets the same bits in every run. Integers wrap.
 * The result has new tensors, and the tree's other leaves as they are on this rank. It has no gradient.
 *
 * @example
 * ```ts
 * await runInProcess(2, async (communicator) => {
 *   const total = await allReduce(ctx.tensor([communicator.rank + 1], [1]), { communicator });
 *   console.log(await total.read()); // [3]
 * });
 * ```
 */
export function allReduce<T>(tree: T, options: AllReduceOptions): Promise<T> {
  return overTree('allReduce', tree, options);
}

/**
 * One rank's tensor, or tree of tensors, on every rank, bit for bit. Every rank must call it, with a tree of the same form.
 * The result has new tensors, and the tree's other leaves as they are on this rank. It has no gradient.
 *
 * @example
 * ```ts
 * await runInProcess(2, async (communicator) => {
 *   const first = await broadcast(ctx.tensor([communicator.rank + 1], [1]), { communicator, root: 0 });
 *   console.log(await first.read()); // [1]
 * });
 * ```
 */
export function broadcast<T>(tree: T, options: BroadcastOptions): Promise<T> {
  return overTree('broadcast', tree, options);
}
