// The kernels of `toDense` and of `coalesce`, which differ only in their keys.

import type { DType } from '@wgops/core';
import { sizeOf } from '@wgops/core/internal';
import {
  defineSegmentedReduce,
  type KernelCall,
  loadElements,
  reduceSegmentsOnCpu,
  type SegmentLayout,
} from '@wgops/core/kernel';
import { entryAt, entryFinder, orderInput } from '../pattern/order.js';
import type { SumByKeySignature } from '../signatures.js';

/** Any word but zero is true, so *or* is the greatest word. */
const combineFor = (dtype: DType): 'sum' | 'max' => (dtype === 'bool' ? 'max' : 'sum');

function layoutOf({ inputs: { values, keys }, outputs: { out } }: SumByKeySignature): SegmentLayout {
  const width = sizeOf(values.shape.slice(1));
  return { keys, segments: out.size && out.size / width, width, output: out };
}

const reduce = /* @__PURE__ */ defineSegmentedReduce('sumByKey', ([dtype, hasOrder]: [DType, boolean]) => ({
  inputs: orderInput(hasOrder),
  wideInputs: { values: dtype },
  output: dtype,
  combine: combineFor(dtype),
  term: `return load_values(${entryAt(hasOrder)} * params.width + column);`,
}));

export function sumByKeyOnGpu(call: KernelCall<SumByKeySignature>): void {
  const { values, order } = call.inputs;
  reduce(call.context, [values.dtype, order !== undefined], {
    ...layoutOf(call),
    longest: call.attributes.isCoalesced ? 1 : undefined,
    inputs: order ? { values, order } : { values },
  });
}

export function sumByKeyOnCpu(call: KernelCall<SumByKeySignature>): void {
  const [values, entryAt, layout] = [loadElements(call.inputs.values), entryFinder(call.inputs.order), layoutOf(call)];
  reduceSegmentsOnCpu(layout, {
    combine: combineFor(layout.output.dtype),
    term: (_outer, _key, at, column) => values[entryAt(at) * layout.width + column],
  });
}
