import { type Shape, WgopsError } from '@wgops/core';
import { axesOf, expandAxes, formatShape, sizeOf } from '@wgops/core/internal';
import { createMemo } from '@wgops/core/kernel';
import type { Selection } from './selection.js';

const remembered = /* @__PURE__ */ createMemo<Selection>();

/** What `numpy.take_along_axis` selects from a tensor of shape `source`, with ids of shape `ids`. */
export function selectAlongAxis(caller: string, source: Shape, ids: Shape, axis: number): Selection {
  return remembered([source, axis, ids], () => {
    checkShapes(caller, source, ids, axis);
    // Axes at either end along which the ids do not change need no keys: [B, m, 1] selects whole rows of [B, n, D].
    const varies = (length: number, at: number): boolean => at === axis || length !== 1;
    const [first, end] = [ids.findIndex(varies), ids.findLastIndex(varies) + 1];
    const shape = ids.map((length, at) => (varies(length, at) ? length : source[at]));
    const [whole, positions] = [axesOf(source), shape.slice(first, end)];
    const weight = sizeOf(source.slice(axis + 1, end));
    return {
      source,
      shape,
      start: 0,
      outer: whole.slice(0, first),
      keyed: whole.slice(first, end),
      inner: whole.slice(end),
      positions: expandAxes(source.slice(first, end), positions).with(axis - first, {
        length: ids[axis],
        stride: 0,
      }),
      terms: [{ ids: expandAxes(ids.slice(first, end), positions), axis, length: source[axis], wraps: true, weight }],
      // With one id on each line, positions differ in the other axes, unless x is stretched along one of those.
      distinct: ids[axis] === 1 && shape.every((length, at) => at === axis || length === source[at]),
    };
  });
}

function checkShapes(caller: string, source: Shape, ids: Shape, axis: number): void {
  const fits = (length: number, at: number): boolean =>
    at === axis || length === source[at] || length === 1 || source[at] === 1;
  if (ids.length === source.length && ids.every(fits)) return;
  const wanted = `have one rank, and broadcast together on every axis but ${axis}`;
  throw new WgopsError(
    'INVALID_SHAPE',
    caller,
    `x and ids must ${wanted}, got ${formatShape(source)} and ${formatShape(ids)}`,
  );
}
