import { argumentError, checkFunction, WgopsError } from './errors.js';
import { Structured } from './structure.js';
import { Tensor } from './tensor.js';

/** Far short of what would overflow the stack. */
const MAX_DEPTH = 256;

/** A tree's branches are arrays and plain objects. A `Structured` stands for its values, and all else is a leaf. */
function isBranch(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  return Array.isArray(value) || [Object.prototype, null].includes(Object.getPrototypeOf(value));
}

/** A tree of the same form, with each tensor replaced by `replace` and each other leaf by `other`. */
export function mapTree(
  tree: unknown,
  replace: (tensor: Tensor) => unknown,
  other: (leaf: unknown) => unknown = (leaf) => leaf,
): unknown {
  if (tree instanceof Tensor) return replace(tree);
  if (tree instanceof Structured) {
    const values = replace(tree.values);
    return values instanceof Tensor ? Structured.rebuild(tree, values) : values;
  }
  if (Array.isArray(tree)) return tree.map((child) => mapTree(child, replace, other));
  if (!isBranch(tree)) return other(tree);
  return Object.fromEntries(Object.entries(tree).map(([key, child]) => [key, mapTree(child, replace, other)]));
}

/** The tensors that a tree of type `T` can hold. A sparse tensor stands for its values. */
export type TensorIn<T> = unknown extends T
  ? Tensor
  : T extends Tensor
    ? T
    : T extends Structured
      ? T['values']
      : T extends readonly (infer Child)[]
        ? TensorIn<Child>
        : T extends object
          ? TensorIn<T[keyof T]>
          : never;

/** A tree of type `T` with an `R` in the place of each tensor. */
export type TreeOf<T, R extends Tensor> = T extends Tensor
  ? R
  : T extends Structured
    ? T
    : T extends object
      ? { [K in keyof T]: TreeOf<T[K], R> }
      : T;

/** The tensors in a tree of arrays and plain objects, depth first. A gradient's are in the order of its tree's floats. */
export function tensorsOf<T>(tree: T): TensorIn<T>[] {
  const found: Tensor[] = [];
  const visit = (value: unknown, depth: number): void => {
    if (depth > MAX_DEPTH) {
      const detail = `a tree must be at most ${MAX_DEPTH} levels deep, got a deeper one, or one that holds itself`;
      throw new WgopsError('INVALID_ARGUMENT', 'tensorsOf', detail);
    }
    if (value instanceof Tensor) found.push(value);
    else if (value instanceof Structured) found.push(value.values);
    else if (isBranch(value)) for (const child of Object.values(value)) visit(child, depth + 1);
  };
  visit(tree, 0);
  return found as TensorIn<T>[];
}

/** A tree of the same form, with what `replace` gives for each tensor. It is called in the order of `tensorsOf`. */
export function mapTensors<T, R extends Tensor>(
  tree: T,
  replace: (tensor: TensorIn<T>, index: number) => R,
): TreeOf<T, R> {
  checkFunction('mapTensors', 'replace', replace);
  // This refuses a tree that holds itself, before `replace` makes anything.
  tensorsOf(tree);
  let index = 0;
  return mapTree(tree, (tensor) => replace(tensor as TensorIn<T>, index++)) as TreeOf<T, R>;
}

/** What a tree holds at the place of one of a model tree's tensors. */
export interface Match {
  readonly path: string;
  readonly value: unknown;
}

/**
 * What `tree` holds at the place of each tensor of `model`, in the order of `tensorsOf`. Whole branches may be
 * absent, but nothing may be there that the model has no place for.
 */
export function matchTree(operator: string, path: string, model: unknown, tree: unknown): Match[] {
  if (model instanceof Tensor) return [{ path, value: tree ?? undefined }];
  if (model instanceof Structured) {
    if (!(tree instanceof Structured)) return matchTree(operator, path, model.values, tree);
    if (tree.values.structure === model.values.structure) return [{ path, value: tree.values }];
    const expected = `a tensor that shares the indices of ${model}, or its values alone`;
    throw new WgopsError('INVALID_ARGUMENT', operator, `${path} must be ${expected}, got one with other indices`);
  }
  const stray = (where: string, value: unknown): Error =>
    argumentError('INVALID_ARGUMENT', operator, where, 'absent, since no tensor corresponds to it', value);
  if (!isBranch(model)) {
    if (tensorsOf(tree).length > 0) throw stray(path, tree);
    return [];
  }
  const branch = tree ?? {};
  if (!isBranch(branch)) {
    throw argumentError('INVALID_ARGUMENT', operator, path, Array.isArray(model) ? 'an array' : 'an object', tree);
  }
  const pathTo = (key: string): string => (Array.isArray(model) ? `${path}[${key}]` : `${path}.${key}`);
  const extra = Object.keys(branch).find((key) => !Object.hasOwn(model, key) && branch[key] !== undefined);
  if (extra !== undefined) throw stray(pathTo(extra), branch[extra]);
  return Object.keys(model).flatMap((key) => matchTree(operator, pathTo(key), model[key], branch[key]));
}

/** The entries of `record` that have a value. */
export function present<T>(record: Readonly<Record<string, T | undefined>>): [string, T][] {
  return Object.entries(record).filter((entry): entry is [string, T] => entry[1] !== undefined);
}
