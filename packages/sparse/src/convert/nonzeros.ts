import { cast, type Shape, stopGradient, sumTo, type Tensor } from '@wgops/core';
import { sizeOf } from '@wgops/core/internal';
import { Operator, prefixSum, scratch, segmentOffsets, wgsl } from '@wgops/core/kernel';
import { defineIndexMap, indexKernels, indexSpec } from '../pattern/index-map.js';
import type { Indices } from '../pattern/pattern.js';
import type { LocateSignature, TallySignature } from '../pattern/signatures.js';

/** The first step in finding the entries of a dense tensor. */
export const tallyOperator: Operator<TallySignature> = /* @__PURE__ */ new Operator({
  name: 'tallyNonzeros',
  kernels: /* @__PURE__ */ indexKernels('dense', ({ context, inputs, outputs }) =>
    prefixSum(context, inputs.flags, outputs.tally),
  ),
});

/** For each place of the first `axes` axes of `x`, how many up to and including it hold something other than zero. */
export function tallyNonzeros(caller: string, x: Tensor, axes: number): Indices {
  const { context, shape } = x;
  return context.scope(() => {
    let flags = cast(stopGradient(x), 'bool');
    if (axes < shape.length) {
      const perPlace = shape.map((length, axis) => (axis < axes ? length : 1));
      flags = cast(sumTo(cast(flags, 'u32'), perPlace), 'bool');
    }
    const call = { inputs: { flags }, outputs: { tally: indexSpec(flags.size) }, attributes: undefined };
    return tallyOperator.run(context, { caller, dtype: 'i32', ...call }).tally;
  });
}

const unravel = /* @__PURE__ */ defineIndexMap('unravelPlaces', {
  inputs: ['places', 'strides'],
  uniforms: ['entries'],
  wgsl: /* @__PURE__ */ wgsl`
    let axis = index / params.entries;
    return i32(u32(load_places(1u + index % params.entries)) % u32(load_strides(axis)) / u32(load_strides(axis + 1u)));`,
  cpu(index, { places, strides }, { entries }) {
    const axis = Math.floor(index / entries);
    return Math.floor((places[1 + (index % entries)] % strides[axis]) / strides[axis + 1]);
  },
});

/** The second step in finding the entries of a dense tensor. */
export const locateOperator: Operator<LocateSignature> = /* @__PURE__ */ new Operator({
  name: 'locateNonzeros',
  kernels: /* @__PURE__ */ indexKernels('dense', ({ context, inputs, outputs: { indices }, attributes: { shape } }) => {
    const entries = indices.shape[1];
    if (entries === 0) return;
    // The kth place that holds something is the first whose tally is k, counting from 1.
    const places = scratch(context, [entries + 1], 'i32');
    segmentOffsets(context, inputs.tally, places);
    const sizes = [...shape.map((_, axis) => sizeOf(shape.slice(axis))), 1];
    unravel(context, { places, strides: context.tensor(sizes, [sizes.length], 'i32') }, { entries }, indices);
  }),
});

/** The coordinates in `shape` of the `count` places where `tally` rises. */
export function locateNonzeros(caller: string, tally: Indices, shape: Shape, count: number): Indices {
  const call = { inputs: { tally }, outputs: { indices: indexSpec(shape.length, count) }, attributes: { shape } };
  return locateOperator.run(tally.context, { caller, dtype: 'i32', ...call }).indices;
}
