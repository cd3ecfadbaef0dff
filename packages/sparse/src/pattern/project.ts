import type { Context, Shape } from '@wgops/core';
import { sizeOf } from '@wgops/core/internal';
import { Operator, wgsl } from '@wgops/core/kernel';
import { defineIndexMap, indexKernels, indexSpec } from './index-map.js';
import type { Indices } from './pattern.js';
import type { ProjectSignature } from './signatures.js';

/** For each row of a result, what to multiply the coordinate on each axis by. */
export type Weights = readonly (readonly number[])[];

/** The weights that number the places of some `axes` of `shape` in row-major order. */
export function keyWeights(shape: Shape, axes: readonly number[]): Weights {
  const strideOf = (axis: number): number => sizeOf(axes.slice(axes.indexOf(axis) + 1).map((inner) => shape[inner]));
  // A stride is that long only if there are no entries.
  return [shape.map((_, axis) => (axes.includes(axis) ? strideOf(axis) % 2 ** 31 : 0))];
}

/** The weights that give the coordinates on these `axes`, a row each. */
export function axisWeights(shape: Shape, axes: readonly number[]): Weights {
  return axes.map((wanted) => shape.map((_, axis) => Number(axis === wanted)));
}

/** The numbers of all the axes of `shape`. */
export function allAxes(shape: Shape): number[] {
  return shape.map((_, axis) => axis);
}

const weightedSums = /* @__PURE__ */ defineIndexMap('projectIndices', {
  inputs: ['indices', 'weights', 'picks'],
  uniforms: ['axes', 'entries', 'count', 'hasPicks'],
  wgsl: /* @__PURE__ */ wgsl`
    let row = index / params.count;
    var entry = index % params.count;
    if (params.hasPicks != 0u) { entry = u32(load_picks(entry)); }
    var key = 0;
    for (var axis = 0u; axis < params.axes; axis++) {
      key += load_weights(row * params.axes + axis) * load_indices(axis * params.entries + entry);
    }
    return key;`,
  cpu(index, { indices, weights, picks }, { axes, entries, count, hasPicks }) {
    const row = Math.floor(index / count);
    const entry = hasPicks ? picks[index % count] : index % count;
    let key = 0;
    for (let axis = 0; axis < axes; axis++) key += weights[row * axes + axis] * indices[axis * entries + entry];
    return key;
  },
});

/** For kernels: what `project` does. */
export function projectInto(
  context: Context,
  indices: Indices,
  weights: Weights,
  picks: Indices | undefined,
  output: Indices | number,
): Indices {
  const table = weights.flat();
  const inputs = { indices, weights: context.tensor(table, [table.length], 'i32'), picks: picks ?? indices };
  const uniforms = {
    axes: weights[0]?.length ?? 0,
    entries: indices.shape[indices.shape.length - 1],
    count: typeof output === 'number' ? output : output.shape[output.shape.length - 1],
    hasPicks: Number(picks !== undefined),
  };
  return weightedSums(context, inputs, uniforms, output);
}

/** The operator that picks coordinates, and makes keys of them. */
export const projectOperator: Operator<ProjectSignature> = /* @__PURE__ */ new Operator({
  name: 'projectIndices',
  kernels: /* @__PURE__ */ indexKernels('coo', ({ context, inputs, outputs, attributes }) => {
    projectInto(context, inputs.indices, attributes.weights, inputs.picks, outputs.out);
  }),
});

/**
 * Weighted sums of the coordinates `[axes, entries]`, for the first entries or for the first of `picks`: as many as the
 * last length of `shape`.
 */
export function project(caller: string, indices: Indices, weights: Weights, shape: Shape, picks?: Indices): Indices {
  const call = { inputs: { indices, picks }, outputs: { out: indexSpec(...shape) }, attributes: { weights } };
  return projectOperator.run(indices.context, { caller, dtype: 'i32', layout: 'coo', ...call }).out;
}

/** The first `count` of `source[picks]`, or of `source`. */
export function take(caller: string, source: Indices, count: number, picks?: Indices): Indices {
  return project(caller, source, [[1]], [count], picks);
}

/** The last element of `counts`, which never fall, or `otherwise` if there is none. */
export async function readLast(caller: string, counts: Indices, otherwise: number): Promise<number> {
  if (counts.size === 0) return counts.read().then(() => otherwise);
  const { context } = counts;
  const scope = context.createScope();
  const last = scope.run(() => take(caller, counts, 1, context.tensor([counts.size - 1], [1], 'i32')));
  return (await last.read().finally(() => scope.dispose()))[0];
}
