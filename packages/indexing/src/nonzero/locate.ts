import type { Shape, Tensor } from '@wgops/core';
import { kernelPair, sizeOf } from '@wgops/core/internal';
import {
  defineMap,
  type KernelCall,
  loadElements,
  Operator,
  scratch,
  segmentOffsets,
  storeElements,
} from '@wgops/core/kernel';

/** The signature of `locateNonzeroOperator`. */
export type LocateNonzeroSignature = {
  /** From `countNonzeroOperator`. */
  inputs: { running: Tensor };
  /** The coordinates along each axis, by its number. */
  outputs: Record<string, Tensor>;
  /** The shape that the coordinates are in. */
  attributes: Shape;
};

/** The running count first reaches `k` at the `k`-th nonzero element, so offset `k` of the counts is its index. */
function indicesOf({ context, inputs, outputs }: KernelCall<LocateNonzeroSignature>): Tensor {
  const indices = scratch(context, [outputs[0].size + 1], 'u32');
  segmentOffsets(context, inputs.running, indices);
  return indices;
}

const coordinates = /* @__PURE__ */ defineMap('nonzeroCoordinates', () => ({
  inputs: { indices: 'u32' },
  output: 'u32',
  uniforms: { stride: 'u32', length: 'u32' },
  element: 'return load_indices(index + 1u) / params.stride % params.length;',
}));

function gpu(call: KernelCall<LocateNonzeroSignature>): void {
  const { context, outputs, attributes: shape } = call;
  const inputs = { indices: indicesOf(call) };
  for (const [axis, length] of shape.entries()) {
    const uniforms = { stride: sizeOf(shape.slice(axis + 1)), length };
    coordinates(context, undefined, { inputs, output: outputs[axis], uniforms });
  }
}

function cpu(call: KernelCall<LocateNonzeroSignature>): void {
  const { outputs, attributes: shape } = call;
  const indices = loadElements(indicesOf(call)).subarray(1);
  for (const [axis, length] of shape.entries()) {
    const stride = sizeOf(shape.slice(axis + 1));
    storeElements(
      outputs[axis],
      indices.map((index) => Math.floor(index / stride) % length),
    );
  }
}

/** The second half of `nonzero`. */
export const locateNonzeroOperator: Operator<LocateNonzeroSignature> = /* @__PURE__ */ new Operator({
  name: 'locateNonzero',
  kernels: /* @__PURE__ */ kernelPair(['u32'], gpu, cpu),
});
