import type { DType } from '@wgops/core';
import { defineSegmentedReduce, type KernelCall, wgsl } from '@wgops/core/kernel';
import { entryAt, orderInput } from '../pattern/order.js';
import type { MatmulSignature } from '../signatures.js';

const reduce = /* @__PURE__ */ defineSegmentedReduce('sparseMatmul', ([dtype, hasOrder]: [DType, boolean]) => ({
  inputs: { values: dtype, crossings: 'u32', ...orderInput(hasOrder) },
  wideInputs: { dense: dtype },
  output: dtype,
  term: wgsl`return load_values(${entryAt(hasOrder)}) * load_dense(load_crossings(position) * params.width + column);`,
}));

export function spmmOnGpu({ context, inputs, outputs: { out }, attributes }: KernelCall<MatmulSignature>): void {
  const { values, dense, offsets, order, crossings } = inputs;
  reduce(context, [out.dtype, order !== undefined], {
    offsets,
    positions: values.size,
    width: attributes.width,
    output: out,
    inputs: { values, dense, crossings, ...(order && { order }) },
  });
}
