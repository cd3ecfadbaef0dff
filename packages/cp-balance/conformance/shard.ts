import { type DType, type Shape, type Tensor, vjp } from '@wgops/core';
import { DTYPES } from '@wgops/core/internal';
import { type Case, type Expected, integers, isFloat, normals, type Suite, type Trial } from '@wgops/testing';
import { shardOperator, unshardOperator } from '../src/shard/operators.js';
import { type ShardLayout, shard, unshard } from '../src/shard/shard.js';

interface ShardCase extends Case {
  readonly shape: Shape;
  readonly axis: number;
  readonly chunkSize: number;
  readonly ranks: number;
}

// biome-ignore format: a table
const LAYOUTS: Record<string, Omit<ShardCase, keyof Case>> = {
  'rows of whole quads':          { shape: [2, 50, 2, 8], axis: 1,  chunkSize: 4,  ranks: 3 },
  'rows of whole words':          { shape: [2, 50, 6],    axis: 1,  chunkSize: 4,  ranks: 3 },
  'odd rows and odd chunks':      { shape: [3, 101, 5],   axis: 1,  chunkSize: 3,  ranks: 4 },
  'single elements':              { shape: [3, 333],      axis: -1, chunkSize: 1,  ranks: 2 },
  'more ranks than bindings':     { shape: [77, 3],       axis: 0,  chunkSize: 2,  ranks: 12 },
  'ranks without a chunk':        { shape: [2, 5, 3],     axis: 1,  chunkSize: 64, ranks: 3 },
  'empty rows':                   { shape: [2, 9, 0],     axis: 1,  chunkSize: 2,  ranks: 2 },
};

const CASES = DTYPES.flatMap((dtype) => Object.entries(LAYOUTS).map(([name, layout]) => ({ name, dtype, ...layout })));

function valuesOf(dtype: DType, size: number, seed: number): number[] {
  if (isFloat(dtype)) return [...normals(size, seed, { dtype })];
  const [min, max] = { i32: [-(2 ** 31), 2 ** 31 - 1], u32: [0, 2 ** 32 - 1], bool: [0, 1] }[dtype];
  return integers(size, seed, min, max);
}

/** Random owners, two random tensors, and what any rank's part of a tensor is: the elements it owns, in order. */
class Scene {
  readonly layout: ShardLayout;
  readonly x: Expected & { values: number[]; shape: Shape };
  readonly y: Scene['x'];
  readonly elementOwners: number[];
  readonly #axis: number;
  readonly #tokenOwners: number[];

  constructor({ dtype, shape, axis, chunkSize, ranks }: ShardCase) {
    this.#axis = (axis + shape.length) % shape.length;
    const length = shape[this.#axis];
    const [size, row] = [0, this.#axis + 1].map((from) => shape.slice(from).reduce((a, b) => a * b, 1));
    const owners = integers(Math.ceil(length / chunkSize), ranks, 0, ranks - 1);
    const buckets = Array.from({ length: ranks }, (_, rank) =>
      [...owners.keys()].filter((chunk) => owners[chunk] === rank),
    );
    this.layout = { length, chunkSize, buckets };
    this.#tokenOwners = Array.from({ length }, (_, token) => owners[Math.floor(token / chunkSize)]);
    this.elementOwners = Array.from({ length: size }, (_, at) => this.#tokenOwners[Math.floor(at / row) % length]);
    [this.x, this.y] = [1, 2].map((seed) => ({ values: valuesOf(dtype, size, seed), shape, dtype }));
  }

  partOf(whole: Scene['x'], rank: number): Scene['x'] {
    const values = whole.values.filter((_, at) => this.elementOwners[at] === rank);
    const tokens = this.#tokenOwners.filter((owner) => owner === rank).length;
    return { ...whole, values, shape: whole.shape.with(this.#axis, tokens) };
  }

  /** `item` of each rank, under a name with the rank in it. */
  perRank<T>(name: string, item: (rank: number) => T): Record<string, T> {
    return Object.fromEntries(this.layout.buckets.map((_, rank) => [`${name} ${rank}`, item(rank)]));
  }
}

function prepareShard(testCase: ShardCase): Trial {
  const { dtype, axis, shape } = testCase;
  const scene = new Scene(testCase);
  const { x, y, layout } = scene;
  const ownedOnly = (rank: number): Expected => ({
    ...y,
    values: y.values.map((value, at) => (scene.elementOwners[at] === rank ? value : 0)),
  });
  return {
    expected: {
      ...scene.perRank('shard', (rank) => scene.partOf(x, rank)),
      ...(isFloat(dtype) && scene.perRank('dx', ownedOnly)),
    },
    run: (context) => {
      const whole = context.tensor(x.values, shape, dtype);
      const gradient = (rank: number): Tensor | undefined => {
        const cotangent = scene.partOf(y, rank);
        const { pullback } = vjp((input) => shard(input, layout, rank, { axis }), [whole]);
        return pullback(context.tensor(cotangent.values, cotangent.shape, dtype))[0];
      };
      return {
        ...scene.perRank('shard', (rank) => shard(whole, layout, rank, { axis })),
        ...(isFloat(dtype) && scene.perRank('dx', gradient)),
      };
    },
  };
}

function prepareUnshard(testCase: ShardCase): Trial {
  const { dtype, axis, shape } = testCase;
  const scene = new Scene(testCase);
  const { x, y, layout } = scene;
  return {
    expected: { out: x, ...(isFloat(dtype) && scene.perRank('dShard', (rank) => scene.partOf(y, rank))) },
    run: (context) => {
      const parts = layout.buckets.map((_, rank) => scene.partOf(x, rank));
      const shards = parts.map((part) => context.tensor(part.values, part.shape, dtype));
      // The destination starts with other values, none of which may survive.
      const out = unshard(shards, layout, { axis, out: context.tensor(y.values, shape, dtype) });
      if (!isFloat(dtype)) return { out };
      const { pullback } = vjp((inputs) => unshard(inputs, layout, { axis }), [shards]);
      const [gradients] = pullback(context.tensor(y.values, shape, dtype));
      return { out, ...scene.perRank('dShard', (rank) => gradients[rank]) };
    },
  };
}

export const shardSuite: Suite<ShardCase> = {
  name: 'shard',
  operator: shardOperator,
  cases: CASES,
  prepare: prepareShard,
};

export const unshardSuite: Suite<ShardCase> = {
  name: 'unshard',
  operator: unshardOperator,
  cases: CASES,
  prepare: prepareUnshard,
};
