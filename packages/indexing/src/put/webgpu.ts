import type { Tensor } from '@wgops/core';
import { type KernelCall, memoryOf, scratch } from '@wgops/core/kernel';
import { copyOnGpu, scatterOnGpu } from '../copy/launch.js';
import type { IndexingSignature, Lookup } from '../keys/lookup.js';
import { keepLastOnGpu } from '../keys/webgpu.js';
import { countOf } from '../selection/selection.js';

/** `input`, or a copy of it if writing to `out` would change it. */
function apartFrom(out: Tensor, input: Tensor | undefined): Tensor | undefined {
  if (!input || memoryOf(input) !== memoryOf(out)) return input;
  const copy = scratch(input.context, input.shape, input.dtype);
  copyOnGpu(input.context, input, copy);
  return copy;
}

export function gpuPut(call: KernelCall<IndexingSignature>): void {
  const { context, inputs } = call;
  const { out } = call.outputs;
  const { selection, distinct } = call.attributes;
  const { x, ids, keys } = inputs;
  const values = apartFrom(out, inputs.values);
  let winners: Lookup;
  if (distinct) {
    winners = { ids: apartFrom(out, ids), keys };
  } else {
    const last = scratch(context, [countOf(selection.positions)], 'u32');
    keepLastOnGpu(context, selection, inputs, last);
    winners = { keys: last };
  }
  if (!x || memoryOf(x) !== memoryOf(out)) copyOnGpu(context, x, out);
  scatterOnGpu(context, selection, winners, out, values);
}
