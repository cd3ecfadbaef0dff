import type { Context } from './context.js';
import { isFloat } from './dtype.js';
import { argumentError, checkFunction, describeValue, WgopsError } from './errors.js';
import { fieldKeys, reachable } from './scope.js';
import { Structure, Structured } from './structure.js';
import { Tensor } from './tensor.js';

/** Far short of what would overflow the stack. */
const MAX_DEPTH = 256;

type Kind = 'an array' | 'a Map' | 'a Set' | 'an object';
type Entry = readonly [key: unknown, value: unknown];

/** A container in a tree, as it was when the tree was read. */
class Branch {
  constructor(
    readonly source: object,
    readonly path: string,
    /** Each value is a `Branch`, a tensor, a `Structured`, or some other leaf. */
    readonly entries: readonly Entry[],
  ) {}
}

/** What a tree holds at the place of one of a model tree's tensors. */
export interface Match {
  readonly path: string;
  readonly value: unknown;
}

/**
 * A value split into its tensors and its form, as JAX flattens a pytree. The branches are arrays, plain objects, and
 * the maps, sets and class instances that hold a tensor. A `Structured` stands for its values, and all else is a leaf.
 */
export class Tree<T = unknown> {
  /** Depth first. */
  readonly tensors: Tensor[] = [];
  private readonly root: unknown;

  /** Errors call the value `name`. With `opensResources`, the tensors of a prepared mask and the like count too. */
  constructor(
    private readonly operator: string,
    name: string,
    value: T,
    private readonly options: { readonly opensResources?: boolean } = {},
  ) {
    this.root = this.read(value, () => name, []);
  }

  /** A value of the same form, with each tensor replaced by `replace` and each other leaf by `other`. */
  map<R = T>(replace: (tensor: Tensor, index: number) => unknown, other = (leaf: unknown): unknown => leaf): R {
    let index = 0;
    const build = (node: unknown): unknown => {
      if (node instanceof Tensor) return replace(node, index++);
      if (node instanceof Structured) {
        const values = build(node.values);
        return values instanceof Tensor ? Structured.rebuild(node, values) : values;
      }
      if (!(node instanceof Branch)) return other(node);
      const entries = node.entries.map(([key, child]): Entry => [key, build(child)]);
      return isPlain(node.source)
        ? containerOf(kindOf(node.source), entries)
        : copyInstance(this.operator, node, entries);
    };
    return build(this.root) as R;
  }

  /**
   * What `value` holds at the place of each tensor. Whole branches may be absent, but nothing may be there that this
   * tree has no place for.
   */
  match(operator: string, name: string, value: unknown): Match[] {
    return match(operator, name, this.root, value);
  }

  private read(value: unknown, locate: () => string, ancestors: object[]): unknown {
    if (value instanceof Tensor || value instanceof Structured) {
      this.tensors.push(value instanceof Tensor ? value : value.values);
      return value;
    }
    if (!isObject(value) || value instanceof Structure || !(isPlain(value) || holdsTensor(value))) return value;
    const path = locate();
    this.checkBranch(value, path, ancestors);
    const first = this.tensors.length;
    const kind = kindOf(value);
    ancestors.push(value);
    const entries = entriesOf(value).map(
      ([key, child]): Entry => [key, this.read(child, () => pathTo(path, kind, key), ancestors)],
    );
    ancestors.pop();
    if (isPlain(value) || !this.isOpaque(value, this.tensors.slice(first))) return new Branch(value, path, entries);
    this.tensors.length = first;
    return value;
  }

  /** Whether an instance stays a leaf. One with a float tensor never does, so no weight is passed over. */
  private isOpaque(instance: object, tensors: readonly Tensor[]): boolean {
    if (tensors.some(({ dtype }) => isFloat(dtype))) return false;
    const isResource = Symbol.dispose in instance && !this.options.opensResources;
    return tensors.length === 0 || isResource || obstacleToCopying(instance) !== undefined;
  }

  private checkBranch(value: object, path: string, ancestors: readonly object[]): void {
    const refuse = (detail: string): Error => new WgopsError('INVALID_ARGUMENT', this.operator, detail);
    if (ancestors.includes(value)) throw refuse(`a tree must have no cycle, got one that holds itself at ${path}`);
    if (ancestors.length === MAX_DEPTH) {
      throw refuse(`a tree must be at most ${MAX_DEPTH} levels deep, got a deeper one`);
    }
    if (kindOf(value) === 'an object' && typeof value !== 'function') return;
    const properties = Object.values(value).slice(Array.isArray(value) ? value.length : 0);
    if (properties.length === 0 || !holdsTensor(properties)) return;
    const kind = typeof value === 'function' ? 'a function' : kindOf(value);
    throw refuse(`${path} is ${kind} with a tensor among its properties: put the two side by side in an object`);
  }
}

function isObject(value: unknown): value is object {
  return Object(value) === value;
}

function isPlain(value: object): boolean {
  return [Array.prototype, Object.prototype, null].includes(Object.getPrototypeOf(value));
}

function holdsTensor(value: object): boolean {
  return [...reachable(value)].some((item) => item instanceof Tensor);
}

function kindOf(value: object): Kind {
  if (Array.isArray(value)) return 'an array';
  if (value instanceof Map) return 'a Map';
  return value instanceof Set ? 'a Set' : 'an object';
}

function entriesOf(value: object): Entry[] {
  if (value instanceof Map) return [...value];
  if (Array.isArray(value) || value instanceof Set) return [...value].map((child, at) => [at, child]);
  return fieldKeys(value).map((key) => [key, Reflect.get(value, key)]);
}

function containerOf(kind: Kind, entries: readonly Entry[]): object {
  if (kind === 'an object') return Object.fromEntries(entries);
  if (kind === 'a Map') return new Map(entries);
  const values = entries.map(([, value]) => value);
  return kind === 'a Set' ? new Set(values) : values;
}

function pathTo(path: string, kind: Kind, key: unknown): string {
  if (kind === 'a Map') return `${path}.get(${describeValue(key)})`;
  return kind === 'an object' ? `${path}.${String(key)}` : `${path}[${key}]`;
}

/** An object of the branch's class that holds `entries`. Its constructor is not called. */
function copyInstance(operator: string, { source, path }: Branch, entries: readonly Entry[]): object {
  const kind = kindOf(source);
  const obstacle = obstacleToCopying(source);
  if (obstacle) throw new WgopsError('INVALID_ARGUMENT', operator, `${path} cannot be copied, since ${obstacle}`);
  const copy = containerOf(kind, entries);
  for (const key of Reflect.ownKeys(source)) {
    const descriptor = Object.getOwnPropertyDescriptor(source, key) as PropertyDescriptor;
    const isEntry = kind === 'an object' ? descriptor.enumerable : Object.hasOwn(copy, key);
    if (!isEntry) Object.defineProperty(copy, key, descriptor);
  }
  return Object.setPrototypeOf(copy, Object.getPrototypeOf(source));
}

/**
 * A copy has no private fields, and its arrow functions would go on using the original's tensors, whose gradients
 * would then be zero. Only the source text shows either.
 */
function obstacleToCopying(instance: object): string | undefined {
  for (const [key, field] of Object.entries(instance)) {
    if (typeof field !== 'function' || 'prototype' in field) continue;
    if (field.name.startsWith('bound ') || /this\b/.test(String(field))) {
      return `its field ${key} is bound to the original: make it a method`;
    }
  }
  for (let owner = Object.getPrototypeOf(instance); owner; owner = Object.getPrototypeOf(owner)) {
    const name = /\bthis\.(#[\w$]+)/.exec(String(owner.constructor))?.[1];
    if (name) return `it has the private member ${name}: make it an ordinary one`;
  }
  return undefined;
}

function match(operator: string, path: string, model: unknown, tree: unknown): Match[] {
  if (model instanceof Tensor) return [{ path, value: tree ?? undefined }];
  if (model instanceof Structured) {
    if (!(tree instanceof Structured)) return match(operator, path, model.values, tree);
    if (tree.values.structure === model.values.structure) return [{ path, value: tree.values }];
    const expected = `a tensor that shares the indices of ${model}, or its values alone`;
    throw new WgopsError('INVALID_ARGUMENT', operator, `${path} must be ${expected}, got one with other indices`);
  }
  const stray = (where: string, value: unknown): Error =>
    argumentError('INVALID_ARGUMENT', operator, where, 'absent, since no tensor corresponds to it', value);
  if (!(model instanceof Branch)) {
    if (new Tree(operator, path, tree).tensors.length > 0) throw stray(path, tree);
    return [];
  }
  const kind = kindOf(model.source);
  const branch = tree ?? containerOf(kind, []);
  if (
    typeof branch !== 'object' ||
    branch instanceof Tensor ||
    branch instanceof Structured ||
    kindOf(branch) !== kind
  ) {
    throw argumentError('INVALID_ARGUMENT', operator, path, kind, tree);
  }
  // A set has no keys, so with one member missing the rest would be matched to the wrong tensors.
  if (tree instanceof Set && tree.size !== model.entries.length) {
    throw argumentError('INVALID_ARGUMENT', operator, `the size of ${path}`, `${model.entries.length}`, tree.size);
  }
  const given = new Map(entriesOf(branch));
  const keys = new Set(model.entries.map(([key]) => key));
  for (const [key, value] of given) {
    if (value !== undefined && !keys.has(key)) throw stray(pathTo(path, kind, key), value);
  }
  return model.entries.flatMap(([key, child]) => match(operator, pathTo(path, kind, key), child, given.get(key)));
}

/** The tensors that a tree of type `T` can hold. A sparse tensor stands for its values. */
export type TensorIn<T> = unknown extends T
  ? Tensor
  : T extends Tensor
    ? T
    : T extends Structured
      ? T['values']
      : T extends readonly (infer Child)[] | ReadonlyMap<unknown, infer Child> | ReadonlySet<infer Child>
        ? TensorIn<Child>
        : T extends Context
          ? never
          : T extends object
            ? TensorIn<T[keyof T]>
            : never;

/** A tree of type `T` with an `R` in the place of each tensor. */
export type TreeOf<T, R extends Tensor> = T extends Tensor
  ? R
  : T extends Structured | Context | ((...args: never) => unknown)
    ? T
    : T extends ReadonlyMap<infer Key, infer Child>
      ? Map<Key, TreeOf<Child, R>>
      : T extends ReadonlySet<infer Child>
        ? Set<TreeOf<Child, R>>
        : T extends object
          ? { [K in keyof T]: TreeOf<T[K], R> }
          : T;

/**
 * The tensors in a tree of arrays, objects, class instances, maps and sets, depth first. A gradient's are in the order
 * of its tree's floats.
 *
 * @example
 * ```ts
 * const weights = { layers: [ctx.zeros([2, 3])], bias: ctx.zeros([3]), name: 'small' };
 * console.log(tensorsOf(weights).length); // 2
 * ```
 */
export function tensorsOf<T>(tree: T): TensorIn<T>[] {
  return new Tree('tensorsOf', 'tree', tree).tensors as TensorIn<T>[];
}

/**
 * A tree of the same form, with what `replace` gives for each tensor. It is called in the order of `tensorsOf`. A class
 * instance is copied field by field, and keeps its methods.
 *
 * @example
 * ```ts
 * const weights = { layers: [ctx.zeros([2, 3])], bias: ctx.zeros([3]) };
 * const halves = mapTensors(weights, (weight) => cast(weight, 'bf16'));
 * console.log(halves.layers[0].dtype); // 'bf16'
 * ```
 */
export function mapTensors<T, R extends Tensor>(
  tree: T,
  replace: (tensor: TensorIn<T>, index: number) => R,
): TreeOf<T, R> {
  checkFunction('mapTensors', 'replace', replace);
  return new Tree('mapTensors', 'tree', tree).map((tensor, index) => replace(tensor as TensorIn<T>, index));
}

/** The entries of `record` that have a value. */
export function present<T>(record: Readonly<Record<string, T | undefined>>): [string, T][] {
  return Object.entries(record).filter((entry): entry is [string, T] => entry[1] !== undefined);
}
