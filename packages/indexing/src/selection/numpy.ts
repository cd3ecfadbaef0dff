// NumPy's indexing rules, on shapes alone.
import { type Shape, WgopsError } from '@wgops/core';
import { axesOf, expandAxes, formatShape, sameShape, sizeOf } from '@wgops/core/internal';
import { type Axis, broadcastShapes, createMemo } from '@wgops/core/kernel';
import { ellipsis, Slice, slice } from '../items.js';
import { countOf, lengthsOf, outOfRange, type Selection } from './selection.js';

/** An index array, by its shape. */
export interface ArrayPart {
  readonly shape: Shape;
  /** For one that is made for given lengths, as a bool item is. Its ids count through all of those axes. */
  readonly covers?: Shape;
  /** Whether it is a bool item, whose ids all differ. */
  readonly isMask?: boolean;
  /** Whether negative ids count from the end, as they do by default. */
  readonly wraps?: boolean;
}

/** An index item, with a tensor reduced to what the host knows of it. */
export type Part = number | Slice | typeof ellipsis | null | ArrayPart;

/** An index array with the axes of `x` that it indexes. */
interface PlacedArray extends ArrayPart {
  /** Its name in errors. */
  readonly name: string;
  readonly axis: number;
  readonly axes: readonly Axis[];
}

/** What the items make of `x`'s axes: those that arrays index, and those that stay in the result. */
interface Layout {
  readonly start: number;
  readonly kept: readonly Axis[];
  readonly arrays: readonly PlacedArray[];
  /** How many kept axes come before the positions. */
  readonly leading: number;
}

const remembered = /* @__PURE__ */ createMemo<Selection>();

/** What `parts` select from a tensor of shape `source`. Throws where NumPy does. */
export function select(caller: string, source: Shape, parts: readonly Part[]): Selection {
  return remembered([source, parts], () => selectionOf(caller, source, layOut(caller, source, parts)));
}

/** What one item at `axis` selects, with the axes before it whole. */
export function selectAt(caller: string, source: Shape, axis: number, part: Part): Selection {
  return remembered([source, axis, part], () => select(caller, source, [...new Array<Part>(axis).fill(slice()), part]));
}

function isArray(part: Part): part is ArrayPart {
  return typeof part === 'object' && part !== null && !(part instanceof Slice);
}

function axesTakenBy(part: Part): number {
  if (part === null || part === ellipsis) return 0;
  return isArray(part) ? (part.covers?.length ?? 1) : 1;
}

/** The first index of a slice of an axis, and how many it has. */
function rangeOf({ start, stop, step }: Slice, length: number): { first: number; count: number } {
  const [lowest, highest] = step > 0 ? [0, length] : [-1, length - 1];
  const clamp = (bound: number): number => Math.min(Math.max(bound < 0 ? bound + length : bound, lowest), highest);
  const first = start === null ? (step > 0 ? lowest : highest) : clamp(start);
  const end = stop === null ? (step > 0 ? highest : lowest) : clamp(stop);
  return { first, count: Math.max(0, Math.ceil((end - first) / step)) };
}

/** The number of axes that the ellipsis stands for. An index without one ends as if it had. */
function spareAxes(caller: string, source: Shape, parts: readonly Part[]): number {
  const ellipses = parts.filter((part) => part === ellipsis).length;
  if (ellipses > 1) {
    throw new WgopsError('INVALID_ARGUMENT', caller, `index must have at most one ellipsis, got ${ellipses}`);
  }
  const taken = parts.reduce<number>((sum, part) => sum + axesTakenBy(part), 0);
  if (taken <= source.length) return source.length - taken;
  const detail = `index must take at most the ${source.length} axes of shape ${formatShape(source)}, got ${taken}`;
  throw new WgopsError('INVALID_SHAPE', caller, detail);
}

function layOut(caller: string, source: Shape, parts: readonly Part[]): Layout {
  const spare = spareAxes(caller, source, parts);
  const whole = axesOf(source);
  const kept: Axis[] = [];
  const arrays: PlacedArray[] = [];
  // Beside an array a number counts as one. Each of either notes its place among the items and among the kept axes.
  const advanced: { item: number; keptBefore: number }[] = [];
  let [start, axis] = [0, 0];

  for (const [item, part] of (parts.includes(ellipsis) ? parts : [...parts, ellipsis as Part]).entries()) {
    if (part === null) {
      kept.push({ length: 1, stride: 0 });
    } else if (part === ellipsis) {
      kept.push(...whole.slice(axis, axis + spare));
      axis += spare;
    } else if (part instanceof Slice) {
      const { length, stride } = whole[axis];
      const { first, count } = rangeOf(part, length);
      start += first * stride;
      kept.push({ length: count, stride: count > 1 ? part.step * stride : 0 });
    } else if (typeof part === 'number') {
      const { length, stride } = whole[axis];
      if (part < -length || part >= length) {
        const { code, detail } = outOfRange(part, axis, length);
        throw new WgopsError(code, caller, detail);
      }
      start += (part < 0 ? part + length : part) * stride;
      advanced.push({ item, keptBefore: kept.length });
    } else {
      arrays.push({ ...part, name: `index[${item}]`, axis, axes: whole.slice(axis, axis + axesTakenBy(part)) });
      advanced.push({ item, keptBefore: kept.length });
    }
    axis += axesTakenBy(part);
  }
  const areAdjacent = advanced.every(({ item }, at) => item === advanced[0].item + at);
  return { start, kept, arrays, leading: arrays.length > 0 && areAdjacent ? advanced[0].keptBefore : 0 };
}

function checkCover(caller: string, { covers, isMask, axis, axes }: PlacedArray): void {
  if (!covers || sameShape(covers, lengthsOf(axes))) return;
  const rule = isMask ? 'a bool item must have' : 'ids must be prepared for';
  const detail = `${rule} the lengths ${formatShape(lengthsOf(axes))} found from axis ${axis} on, got ${formatShape(covers)}`;
  throw new WgopsError('INVALID_SHAPE', caller, detail);
}

function selectionOf(caller: string, source: Shape, { start, kept, arrays, leading }: Layout): Selection {
  for (const array of arrays) checkCover(caller, array);
  const positions = broadcastShapes(caller, Object.fromEntries(arrays.map(({ name, shape }) => [name, shape])));
  const digits = axesOf(arrays.map(({ axes }) => countOf(axes)));
  const count = sizeOf(positions);
  return {
    source,
    shape: lengthsOf(kept).toSpliced(leading, 0, ...positions),
    start,
    outer: kept.slice(0, leading),
    keyed: arrays.flatMap(({ axes }) => axes),
    inner: kept.slice(leading),
    positions: expandAxes([], positions),
    terms: arrays.map(({ shape, axis, wraps = true }, at) => ({
      ids: expandAxes(shape, positions),
      axis,
      length: digits[at].length,
      wraps,
      weight: digits[at].stride,
    })),
    distinct: count <= 1 || arrays.some(({ shape, isMask }) => isMask && sizeOf(shape) === count),
  };
}
