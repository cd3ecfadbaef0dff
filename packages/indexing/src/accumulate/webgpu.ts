// The sorted accumulate: sort the positions by key, and let each row of the result sum its own run of them.

import type { Context, DType, Tensor } from '@wgops/core';
import { sizeOf } from '@wgops/core/internal';
import { defineSegmentedReduce, type KernelCall, scratch, wgsl } from '@wgops/core/kernel';
import { copyOnGpu, gatherOnGpu, scatterOnGpu } from '../copy/launch.js';
import type { Indexing, IndexingSignature, Lookup } from '../keys/lookup.js';
import { keysOnGpu, sortedOnGpu } from '../keys/webgpu.js';
import { select } from '../selection/numpy.js';
import { countOf, NO_KEY, type Selection } from '../selection/selection.js';
import { viewOf } from '../selection/view.js';

const sumRuns = /* @__PURE__ */ defineSegmentedReduce(
  'indexAdd',
  ({ dtype, hasBase }: { dtype: DType; hasBase: boolean }) => ({
    inputs: { order: 'u32' },
    wideInputs: { values: dtype, ...(hasBase && { base: dtype }) },
    output: dtype,
    combine: dtype === 'bool' ? 'max' : 'sum',
    uniforms: { padding: 'u32' },
    term: 'return load_values((outer * params.positions + load_order(position)) * params.width + column);',
    finish: hasBase
      ? wgsl`
        let old = load_base(index);
        // Adding +0 would turn a -0 into +0.
        return select(old, ${dtype === 'bool' ? 'max(old, total)' : 'old + total'}, count > 0u);`
      : 'return select(total, Value(), segment == params.padding);',
  }),
);

/** Sets `output`, which is `[outer, keys, inner]` like `base`, to that plus the sum of the values with each key. */
function sumByKey(
  context: Context,
  { selection, padding = NO_KEY }: Indexing,
  lookup: Lookup,
  { values, base, output }: { values: Tensor; base?: Tensor; output: Tensor },
): void {
  const { sorted, order } = sortedOnGpu(context, selection, lookup);
  sumRuns(
    context,
    { dtype: output.dtype, hasBase: base !== undefined },
    {
      keys: sorted,
      segments: countOf(selection.keyed),
      width: countOf(selection.inner),
      inputs: base ? { order, values, base } : { order, values },
      uniforms: { padding },
      output,
    },
  );
}

/** `values` with an element for each one that is selected. */
function broadcastValues(context: Context, values: Tensor, { shape }: Selection): Tensor {
  if (values.size === sizeOf(shape)) return values;
  const all = scratch(context, shape, values.dtype);
  scatterOnGpu(context, select('indexAdd', shape, []), {}, all, values);
  return all;
}

export function gpuAccumulate({ context, inputs, outputs: { out }, attributes }: KernelCall<IndexingSignature>): void {
  const { selection } = attributes;
  const { x } = inputs;
  if (out.size === 0 || selection.shape.includes(0)) {
    // There is nothing to add, but there may be ids to check.
    if (inputs.ids) keysOnGpu(context, selection, inputs);
    copyOnGpu(context, x, out);
    return;
  }
  const values = broadcastValues(context, inputs.values as Tensor, selection);
  const { selection: view, isWhole } = viewOf(selection);
  if (isWhole) {
    sumByKey(context, attributes, inputs, { values, base: x, output: out });
    return;
  }
  // The view skips or reorders elements of x, so its sums are made in a dense copy.
  const base = x && scratch(context, view.shape, out.dtype);
  const sums = scratch(context, view.shape, out.dtype);
  if (x && base) gatherOnGpu(context, view, {}, x, base);
  sumByKey(context, attributes, inputs, { values, base, output: sums });
  copyOnGpu(context, x, out);
  scatterOnGpu(context, view, {}, out, sums);
}
