import type { DType, FloatDType, Shape } from '@wgops/core';
import { DTYPES, NUMERIC_DTYPES } from '@wgops/core/internal';
import { FLOAT_DTYPES } from '@wgops/core/kernel';
import { isFloat, sizeOf } from '../arrays.js';
import { normals, roundTo, uniformSource } from '../random.js';
import { type PlannedCall, PlannedTensor } from './plan.js';

/** Lengths on either side of the widths of loads, subgroups, tiles and workgroups. */
const EDGES = [
  8, 12, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 256, 257, 520, 1025, 2048, 4099, 8200, 33_000,
];

const EXTREMES = {
  f32: [0, 0, -0, Number.NaN, Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY],
  i32: [0, -(2 ** 31), 2 ** 31 - 1],
  u32: [0, 2 ** 31, 2 ** 32 - 1],
  bool: [0],
};

/** The random choices behind one call. They follow from the seed alone. */
export class Draw {
  private readonly next: () => number;

  /** @param isWide Whether to draw from everything, or from few enough forms that a software driver compiles them soon. */
  constructor(
    seed: number,
    readonly isWide: boolean,
  ) {
    this.next = uniformSource(seed);
  }

  chance(probability: number): boolean {
    return this.next() < probability;
  }

  /** From `min` to `max`, both included. */
  integer(min: number, max: number): number {
    return min + Math.floor(this.next() * (max - min + 1));
  }

  pick<T>(items: readonly T[]): T {
    return items[this.integer(0, items.length - 1)];
  }

  list<T>(count: number, make: (at: number) => T): T[] {
    return Array.from({ length: count }, (_, at) => make(at));
  }

  shuffle<T>(items: readonly T[]): T[] {
    const rest = [...items];
    return items.map(() => rest.splice(this.integer(0, rest.length - 1), 1)[0]);
  }

  /** About half of `options`. */
  some(options: Record<string, unknown>): Record<string, unknown> {
    return Object.fromEntries(Object.entries(options).filter(() => this.chance(0.5)));
  }

  float(): FloatDType {
    return this.pick(FLOAT_DTYPES);
  }

  numeric(): DType {
    return this.pick(NUMERIC_DTYPES);
  }

  dtype(): DType {
    return this.pick(DTYPES);
  }

  /** Mostly short, sometimes at an edge, and now and then `min`. */
  length(max: number = 300, min: number = 0): number {
    if (this.chance(0.04)) return min;
    const length = this.chance(this.isWide ? 0.35 : 0.1) ? this.pick(EDGES) : this.integer(1, 7);
    return Math.max(min, length <= max ? length : this.integer(1, max));
  }

  shape(minRank: number = 0, maxRank: number = this.isWide ? 5 : 3): number[] {
    if (this.isWide && maxRank >= 5 && this.chance(0.04))
      return this.list(this.integer(6, 13), () => this.integer(1, 2));
    let room = this.isWide ? this.pick([500, 5000, 70_000]) : 500;
    const lengths = this.list(this.integer(minRank, maxRank), () => {
      const length = this.length(room);
      room = Math.floor(room / Math.max(length, 1));
      return length;
    });
    return this.shuffle(lengths);
  }

  /** A shape that broadcasts to `shape`. */
  within(shape: Shape): number[] {
    if (this.chance(0.5)) return [...shape];
    return shape.slice(this.integer(0, shape.length)).map((length) => (this.chance(0.3) ? 1 : length));
  }

  /** One of `rank` axes, counted from either end. */
  axis(rank: number): number {
    return this.integer(-rank, rank - 1);
  }

  /** Unit normal floats, small integers or bools. */
  tensor(shape: Shape, dtype: DType): PlannedTensor {
    if (!isFloat(dtype)) return this.integers(shape, dtype === 'i32' ? -9 : 0, dtype === 'bool' ? 1 : 9, dtype);
    return new PlannedTensor(shape, dtype, [...normals(sizeOf(shape), this.integer(0, 2 ** 30), { dtype })]);
  }

  /** The same, and half the time with some zeros, NaNs, infinities or integers at the ends of their range. */
  extreme(shape: Shape, dtype: DType): PlannedTensor {
    const share = this.pick([0, 0, 0.02, 0.6]);
    const extremes = EXTREMES[isFloat(dtype) ? 'f32' : dtype];
    const values = this.tensor(shape, dtype).values.map((value) => (this.chance(share) ? this.pick(extremes) : value));
    return new PlannedTensor(shape, dtype, values);
  }

  /** Floats of at least a half, for the operators that are steep near zero. */
  positive(shape: Shape, dtype: FloatDType): PlannedTensor {
    const values = this.tensor(shape, dtype).values.map((value) => roundTo(dtype, Math.abs(value) + 0.5));
    return new PlannedTensor(shape, dtype, values);
  }

  integers(shape: Shape, min: number, max: number, dtype: DType = 'i32'): PlannedTensor {
    return new PlannedTensor(
      shape,
      dtype,
      this.list(sizeOf(shape), () => this.integer(min, max)),
    );
  }

  /** Ids for an axis of `length`. At times they crowd on a few places. */
  ids(shape: Shape, length: number): PlannedTensor {
    return this.chance(0.2)
      ? this.integers(shape, 0, Math.min(1, length - 1))
      : this.integers(shape, -length, length - 1);
  }

  /** `count` lengths, some perhaps zero, that add up to `total`. */
  parts(total: number, count: number = this.integer(1, 4)): number[] {
    const cuts = [0, ...this.list(count - 1, () => this.integer(0, total)).sort((a, b) => a - b), total];
    return this.list(count, (at) => cuts[at + 1] - cuts[at]);
  }
}

/** How to draw a valid call of each operator, by its exported name. A module of cases exports one as `fuzzCalls`. */
export type FuzzCalls = Readonly<Record<string, (draw: Draw) => PlannedCall>>;
