import type { Context, Shape } from '@wgops/core';
import { wgsl } from '@wgops/core/kernel';
import { defineIndexMap, type IndexError } from '../pattern/index-map.js';
import type { Indices } from '../pattern/pattern.js';
import { refuse } from './index-data.js';

function outOfRange(value: number, axis: number, length: number): IndexError {
  return { code: 'INDEX_OUT_OF_RANGE', detail: `index ${value} is out of range for axis ${axis}, of length ${length}` };
}

/** Throws unless `coordinates` are within their axes. They have a row for each axis of `shape` from `firstAxis` on. */
export function checkRangeOnHost(operator: string, coordinates: Int32Array, shape: Shape, firstAxis: number): void {
  const entries = coordinates.length / (shape.length - firstAxis);
  for (let axis = firstAxis, at = 0; axis < shape.length; axis++) {
    for (const end = at + entries; at < end; at++) {
      if (coordinates[at] >>> 0 >= shape[axis]) refuse(operator, outOfRange(coordinates[at], axis, shape[axis]));
    }
  }
}

/** A bad coordinate becomes 0, so that later kernels, whose results all carry the fault, stay within their tensors. */
const copyChecked = /* @__PURE__ */ defineIndexMap('checkRange', {
  inputs: ['coordinates', 'lengths'],
  uniforms: ['entries', 'firstAxis'],
  wgsl: /* @__PURE__ */ wgsl`
    let axis = params.firstAxis + index / params.entries;
    let value = load_coordinates(index);
    if (value >= 0 && value < load_lengths(axis)) { return value; }
    raiseFault(u32(value), axis);
    return 0;`,
  cpu(index, { coordinates, lengths }, { entries, firstAxis }, raise) {
    const axis = firstAxis + Math.floor(index / entries);
    const value = coordinates[index];
    if (value >= 0 && value < lengths[axis]) return value;
    raise(value, axis);
    return 0;
  },
  fault: (value, axis, params) => outOfRange(value, axis, params[`length${axis}`]),
});

/** For kernels: copies `coordinates`, which are as for `checkRangeOnHost`, and raises a fault at a bad one. */
export function copyInRange(
  context: Context,
  coordinates: Indices,
  shape: Shape,
  firstAxis: number,
  out: Indices,
): void {
  const lengths = context.tensor(shape, [shape.length], 'i32');
  // The shader reads the lengths from a tensor, so that one serves every rank. These are for the fault's message.
  const named = Object.fromEntries(shape.map((length, axis) => [`length${axis}`, length]));
  copyChecked(
    context,
    { coordinates, lengths },
    { ...named, entries: out.shape[out.shape.length - 1], firstAxis },
    out,
  );
}
