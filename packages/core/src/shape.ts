import { argumentError, WgopsError } from './errors.js';

/** A tensor's length along each axis, outermost first. */
export type Shape = readonly number[];

/**
 * The rank that tensors of ranks `A` and `B` broadcast to: the larger, or `number` unless both are known. `Below` is
 * for its own use: it counts up until it meets the smaller. Equal ranks are tested first, and inside objects, so that
 * a type parameter with itself gives that parameter.
 */
export type BroadcastRank<A extends number, B extends number, Below extends 0[] = []> = { a: A; b: B } extends {
  a: B;
  b: A;
}
  ? A
  : number extends A | B
    ? number
    : A extends Below['length']
      ? B
      : B extends Below['length']
        ? A
        : Below['length'] extends 32
          ? number
          : BroadcastRank<A, B, [...Below, 0]>;

/** The number of elements in a tensor of this shape. */
export function sizeOf(shape: Shape): number {
  let size = 1;
  for (let axis = 0; axis < shape.length; axis++) size *= shape[axis];
  return size;
}

/** Whether two shapes are equal. */
export function sameShape(a: Shape, b: Shape): boolean {
  return a.length === b.length && a.every((length, axis) => length === b[axis]);
}

/** A shape as error messages show it: `[2, 3]`. */
export function formatShape(shape: readonly (number | string)[]): string {
  return `[${shape.join(', ')}]`;
}

/** Throws unless `shape` is an array of non-negative integers. */
export function checkShape(operator: string, argument: string, shape: unknown): asserts shape is Shape {
  // Unlike `every`, `findIndex` sees the holes of an array.
  if (Array.isArray(shape) && shape.findIndex((length) => !Number.isSafeInteger(length) || length < 0) < 0) return;
  throw argumentError('INVALID_SHAPE', operator, argument, 'an array of non-negative integers', shape);
}

/** Whether NumPy's rules stretch `from` to exactly `to`. */
export function broadcastsTo(from: Shape, to: Shape): boolean {
  const lead = to.length - from.length;
  return lead >= 0 && from.every((length, axis) => length === 1 || length === to[lead + axis]);
}

/** The shape that the named shapes broadcast to, by NumPy's rules. */
export function broadcastShapes(operator: string, shapes: Readonly<Record<string, Shape>>): Shape {
  const all = Object.values(shapes);
  const rank = Math.max(0, ...all.map((shape) => shape.length));
  const result = Array.from({ length: rank }, (_, axis) => {
    return all.map((shape) => shape[axis - rank + shape.length] ?? 1).find((length) => length !== 1) ?? 1;
  });
  if (all.every((shape) => broadcastsTo(shape, result))) return result;
  const names = Object.keys(shapes).join(' and ');
  const actual = all.map(formatShape).join(' and ');
  throw new WgopsError('INVALID_SHAPE', operator, `${names} must broadcast together, got ${actual}`);
}
