// Plans a copy between a selection and a dense tensor. It moves bits, so a dtype matters only for its size.
import type { Shape } from '@wgops/core';
import { axesOf, mergeAxes, offsetValues, sizeOf } from '@wgops/core/internal';
import type { Axis } from '@wgops/core/kernel';
import { termValues } from '../keys/terms.js';
import { countOf, lengthsOf, type Selection, stretchedAxes, stridesOf } from '../selection/selection.js';
import { type WalkAxis, walkOf, walkValues } from '../selection/walk.js';

/** What tells a copy's shaders apart. */
export interface RouteConfig {
  /** The size of the units that are moved. */
  readonly bytes: 2 | 4 | 8 | 16;
  /** What the shader reads to learn a position's key. */
  readonly lookup: 'none' | 'ids' | 'keys';
  /** The axes of the walk from a unit to its offsets, and of the walk from a key to its offset in `x`. */
  readonly rank: number;
  readonly keyRank: number;
}

export interface Route {
  readonly config: RouteConfig;
  readonly uniforms: Readonly<Record<string, number>>;
}

/** The walk from each selected element to its offsets in `x`, in the lookup, among the keys and in the values. */
function elementWalk(selection: Selection, lookup: RouteConfig['lookup'], values: Shape = []): WalkAxis[] {
  const { shape, outer, positions, inner, terms } = selection;
  const still = (axes: readonly Axis[]): number[] => axes.map(() => 0);
  const overPositions = (axes: readonly Axis[]): number[] => [...still(outer), ...stridesOf(axes)];
  return walkOf(shape, {
    x: [...stridesOf(outer), ...still(positions), ...stridesOf(inner)],
    ids: overPositions(lookup === 'ids' ? terms[0].ids : axesOf(lengthsOf(positions))),
    key: overPositions(lookup === 'ids' ? positions : []),
    values: stridesOf(stretchedAxes(values, shape)),
  });
}

/** The most elements, up to `most`, that divide each of `counts`. */
function commonUnit(counts: readonly number[], most: number): number {
  return counts.every((count) => count % most === 0) ? most : commonUnit(counts, most / 2);
}

/**
 * Ids that repeat read a row again, but from a large table only after the cache has dropped it. So such a table is read
 * a slab of its columns at a time: this many 16-byte units, if one slab and not the whole fits `cacheBytes`.
 */
const SLABS = { units: 16, cacheBytes: 2 ** 25, positionsPerKey: 0.5 };

/** The same units, slab by slab if that saves reading them from memory twice. */
function inSlabs(walk: readonly WalkAxis[], { keyed, positions }: Selection): readonly WalkAxis[] {
  const row = walk[walk.length - 1];
  const keys = countOf(keyed);
  const isCached = (units: number): boolean => 16 * units * keys <= SLABS.cacheBytes;
  const repeats = countOf(positions) >= SLABS.positionsPerKey * keys;
  if (!repeats || row.length % SLABS.units !== 0 || isCached(row.length) || !isCached(SLABS.units)) return walk;
  const slabs = { length: row.length / SLABS.units, strides: { ...row.strides, x: SLABS.units, values: SLABS.units } };
  return [slabs, ...walk.slice(0, -1), { ...row, length: SLABS.units }];
}

/**
 * The route of a selection that is not empty. `values` is the shape of the dense tensor, which is broadcast to it, and
 * `reads` says that `x` is the source.
 */
export function routeOf(
  selection: Selection,
  lookup: RouteConfig['lookup'],
  elementBytes: 2 | 4,
  { values, reads = false }: { values?: Shape; reads?: boolean },
): Route {
  const { start, shape, terms } = selection;
  const keyed = mergeAxes(selection.keyed);
  const above = elementWalk(selection, lookup, values);
  const row = above.pop() as WalkAxis;

  // A unit is several elements if a row's lie side by side, and every row starts at a whole unit.
  const { strides } = row;
  const isDense = strides.x === 1 && strides.ids === 0 && strides.key === 0 && (!values || strides.values === 1);
  const steps = [...above.flatMap(({ strides }) => [strides.x, strides.values]), ...stridesOf(keyed)];
  const unit = isDense ? commonUnit([row.length, start, ...steps], 16 / elementBytes) : 1;
  const inOrder = [
    ...above.map(({ length, strides }) => ({
      length,
      strides: { ...strides, x: strides.x / unit, values: strides.values / unit },
    })),
    { length: row.length / unit, strides },
  ];
  const bytes = (unit * elementBytes) as RouteConfig['bytes'];
  const walk = reads && bytes === 16 ? inSlabs(inOrder, selection) : inOrder;
  // With a lone key, any shader for one keyed axis will do.
  const keyWalk = keyed.length > 0 ? keyed : [{ length: 1, stride: 0 }];
  return {
    config: { bytes, lookup, rank: walk.length, keyRank: keyWalk.length },
    uniforms: {
      ...walkValues('locate', walk),
      ...offsetValues(
        'follow',
        keyWalk.map(({ length, stride }) => ({ length, stride: stride / unit })),
      ),
      ...termValues(terms),
      start: start / unit,
      keyCount: countOf(keyed),
      units: sizeOf(shape) / unit,
    },
  };
}
