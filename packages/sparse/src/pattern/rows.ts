// Between CSR's offsets and COO's coordinates.

import type { Shape } from '@wgops/core';
import { sizeOf } from '@wgops/core/internal';
import { type Elements, Operator, wgsl } from '@wgops/core/kernel';
import type { SparseLayout } from '../tensor.js';
import { defineIndexMap, indexKernels, indexSpec } from './index-map.js';
import { type Indices, Pattern } from './pattern.js';
import { allAxes, keyWeights, project } from './project.js';
import type { ExpandRowsSignature, RestartRowsSignature } from './signatures.js';
import { findOffsets } from './sort.js';

/** The row that holds `entry`: the last that does not start after it. */
export function rowOf(starts: Elements, entry: number): number {
  let [low, high] = [0, starts.length - 1];
  while (high - low > 1) {
    const middle = (low + high) >>> 1;
    if (starts[middle] <= entry) low = middle;
    else high = middle;
  }
  return low;
}

const expand = /* @__PURE__ */ defineIndexMap('expandRows', {
  inputs: ['starts', 'cols'],
  uniforms: ['axes', 'entries', 'rows', 'rowsPerItem'],
  wgsl: /* @__PURE__ */ wgsl`
    let axesAfter = params.axes - 1u - index / params.entries;
    let entry = index % params.entries;
    if (axesAfter == 0u) { return load_cols(entry); }
    var row = 0u;
    for (var step = 1u << firstLeadingBit(params.rows); step > 0u; step /= 2u) {
      if (row + step < params.rows && u32(load_starts(row + step)) <= entry) { row += step; }
    }
    return i32(select(row / params.rowsPerItem, row % params.rowsPerItem, axesAfter == 1u));`,
  cpu(index, { starts, cols }, { axes, entries, rowsPerItem }) {
    const axesAfter = axes - 1 - Math.floor(index / entries);
    if (axesAfter === 0) return cols[index % entries];
    const row = rowOf(starts, index % entries);
    return axesAfter === 1 ? row % rowsPerItem : Math.floor(row / rowsPerItem);
  },
});

/** The operator that takes indices from CSR to COO. */
export const expandRowsOperator: Operator<ExpandRowsSignature> = /* @__PURE__ */ new Operator({
  name: 'expandRows',
  kernels: /* @__PURE__ */ indexKernels('csr', ({ context, inputs, outputs: { indices }, attributes }) => {
    const [axes, entries] = indices.shape;
    expand(context, inputs, { axes, entries, rows: inputs.starts.size - 1, ...attributes }, indices);
  }),
});

/** The entries' coordinates, `[axes, nnz]`: a COO pattern's own tensor, and for CSR a new one. */
export function coordinatesOf(caller: string, { context, shape, nnz, indices, starts }: Pattern): Indices {
  if (!starts) return indices;
  const outputs = { indices: indexSpec(shape.length, nnz) };
  const call = { inputs: { starts, cols: indices }, outputs, attributes: { rowsPerItem: shape[shape.length - 2] } };
  return expandRowsOperator.run(context, { caller, dtype: 'i32', layout: 'csr', ...call }).indices;
}

const restart = /* @__PURE__ */ defineIndexMap('restartRows', {
  inputs: ['starts'],
  uniforms: ['rowsPerItem'],
  wgsl: /* @__PURE__ */ wgsl`
    let item = index / (params.rowsPerItem + 1u);
    return load_starts(index - item) - load_starts(item * params.rowsPerItem);`,
  cpu(index, { starts }, { rowsPerItem }) {
    const item = Math.floor(index / (rowsPerItem + 1));
    return starts[index - item] - starts[item * rowsPerItem];
  },
});

/** The operator that makes the `crows` of a batch. */
export const restartRowsOperator: Operator<RestartRowsSignature> = /* @__PURE__ */ new Operator({
  name: 'restartRows',
  kernels: /* @__PURE__ */ indexKernels('csr', ({ context, inputs, outputs, attributes }) => {
    restart(context, inputs, attributes, outputs.crows);
  }),
});

/** The CSR pattern that takes over `starts` and `cols`. */
export function csrPattern(
  caller: string,
  shape: Shape,
  starts: Indices,
  cols: Indices,
  isCoalesced: boolean,
): Pattern {
  if (shape.length === 2) return new Pattern(shape, { indices: cols, crows: starts }, isCoalesced);
  const [items, rowsPerItem] = shape;
  const outputs = { crows: indexSpec(items * (rowsPerItem + 1)) };
  const call = { inputs: { starts }, outputs, attributes: { rowsPerItem } };
  const { crows } = restartRowsOperator.run(starts.context, { caller, dtype: 'i32', layout: 'csr', ...call });
  return new Pattern(shape, { indices: cols, crows, starts }, isCoalesced);
}

/** The pattern of coordinates that are distinct and in row-major order. In COO it takes them over. */
export function coalescedPattern(caller: string, indices: Indices, shape: Shape, layout: SparseLayout): Pattern {
  if (layout === 'coo') return new Pattern(shape, { indices }, true);
  const axes = allAxes(shape);
  const [rows, cols] = [axes.slice(0, -1), axes.slice(-1)].map((own) =>
    project(caller, indices, keyWeights(shape, own), [indices.shape[1]]),
  );
  return csrPattern(caller, shape, findOffsets(caller, rows, sizeOf(shape.slice(0, -1))), cols, true);
}
