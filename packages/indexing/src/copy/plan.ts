// Plans a copy between a selection and a dense tensor. It moves bits, so a dtype matters only for its size.
import type { DType, Shape } from '@wgops/core';
import {
  axesOf,
  elementBytes,
  expandAxes,
  mergeAxes,
  mergeWalks,
  offsetValues,
  sizeOf,
  type UnitBytes,
  widestUnit,
} from '@wgops/core/internal';
import type { Axis } from '@wgops/core/kernel';
import { termValues } from '../keys/terms.js';
import { countOf, lengthsOf, type Selection } from '../selection/selection.js';

/** What tells a copy's shaders apart. */
export interface CopyConfig {
  /** The size of the units that are moved. */
  readonly bytes: UnitBytes;
  /** What the shader reads to learn a position's key. */
  readonly lookup: 'none' | 'ids' | 'keys';
  /** The axes of the walk from a unit to its offsets, and of the walk from a key to its offset in `x`. */
  readonly rank: number;
  readonly keyRank: number;
}

export interface CopyPlan {
  readonly config: CopyConfig;
  readonly uniforms: Readonly<Record<string, number>>;
}

/** The offsets of a selected element: in `x`, in the lookup, among the keys and in the dense tensor. */
export const OFFSETS: readonly string[] = ['x', 'ids', 'key', 'values'];

/** A walk for each of `OFFSETS`, with at least one axis. */
function elementWalks(selection: Selection, lookup: CopyConfig['lookup'], values: Shape = []): Axis[][] {
  const { shape, outer, positions, inner, terms } = selection;
  const still = (axes: readonly Axis[]): Axis[] => expandAxes([], lengthsOf(axes));
  const overPositions = (axes: readonly Axis[]): Axis[] => [...still(outer), ...axes, ...still(inner)];
  return mergeWalks([
    [...outer, ...still(positions), ...inner],
    overPositions(lookup === 'ids' ? terms[0].ids : axesOf(lengthsOf(positions))),
    overPositions(lookup === 'ids' ? positions : still(positions)),
    expandAxes(values, shape),
  ]).map(orOneStep);
}

/** A lone element or key can then use the shader for one axis. */
function orOneStep(walk: Axis[]): Axis[] {
  return walk.length > 0 ? walk : [{ length: 1, stride: 0 }];
}

/**
 * Repeated ids read a row again, but a large table's row has left L2 by then. So such a table is read one slab of
 * columns at a time: this many 16-byte units, if one slab fits `cacheBytes` and the whole table does not.
 */
const SLABS = { units: 16, cacheBytes: 2 ** 25, positionsPerKey: 0.5 };

/** The same walks, slab by slab if that saves reading `x` from memory twice. */
function inSlabs(walks: Axis[][], { keyed, positions }: Selection): Axis[][] {
  const { length } = walks[0].at(-1) as Axis;
  const keys = countOf(keyed);
  const isCached = (units: number): boolean => 16 * units * keys <= SLABS.cacheBytes;
  const repeats = countOf(positions) >= SLABS.positionsPerKey * keys;
  if (!repeats || length % SLABS.units !== 0 || isCached(length) || !isCached(SLABS.units)) return walks;
  return walks.map((walk) => {
    const { stride } = walk.at(-1) as Axis;
    return [
      { length: length / SLABS.units, stride: stride * SLABS.units },
      ...walk.with(-1, { length: SLABS.units, stride }),
    ];
  });
}

/**
 * Plans the copy of a selection that is not empty. `values` is the shape of the dense tensor, which is broadcast to it,
 * and `reads` says that `x` is the source.
 */
export function planCopy(
  selection: Selection,
  lookup: CopyConfig['lookup'],
  dtype: DType,
  { values, reads = false }: { values?: Shape; reads?: boolean },
): CopyPlan {
  const { start, shape, terms } = selection;
  const keyed = orOneStep(mergeAxes(selection.keyed));
  const elements = elementWalks(selection, lookup, values);
  const [x, ids, key, dense] = elements;
  const rows = elements.map((walk) => walk.pop() as Axis);

  // A unit is several elements if the last axis is contiguous, and every other stride is a whole number of units.
  const isContiguous = [1, 0, 0, values ? 1 : 0].every((stride, at) => rows[at].stride === stride);
  const strides = [...x, ...dense, ...keyed].map(({ stride }) => stride);
  const bytes = widestUnit(dtype, isContiguous ? [rows[0].length, start, ...strides] : [1], [16, 8, 4]);
  const unit = bytes / elementBytes(dtype);
  const inUnits = (walk: Axis[]): Axis[] => walk.map(({ length, stride }) => ({ length, stride: stride / unit }));

  const inOrder = [inUnits(x), ids, key, inUnits(dense)].map((walk, at) => [
    ...walk,
    { ...rows[at], length: rows[at].length / unit },
  ]);
  const walks = reads && bytes === 16 ? inSlabs(inOrder, selection) : inOrder;
  return {
    config: { bytes, lookup, rank: walks[0].length, keyRank: keyed.length },
    uniforms: {
      ...Object.assign({}, ...walks.map((walk, at) => offsetValues('locate', walk, OFFSETS[at]))),
      ...offsetValues('keyOffset', inUnits(keyed)),
      ...termValues(terms),
      start: start / unit,
      keyCount: countOf(keyed),
      units: sizeOf(shape) / unit,
    },
  };
}
