// A permutation has no duplicates, so unlike a gather's its gradient needs no sort: it is the inverse permutation.

import type { DType, Tensor } from '@wgops/core';
import { DTYPES, isHalf, kernelPair } from '@wgops/core/internal';
import {
  defineMap,
  defineShader,
  dispatch,
  type KernelCall,
  loadElements,
  Operator,
  reads,
  scratch,
  storeElements,
  wgsl,
  writes,
} from '@wgops/core/kernel';
import { alongLine, LINE_FUNCTIONS, LINE_UNIFORMS, linesOf } from './lines.js';

/** The signature of `reorderOperator`. */
export type ReorderSignature = {
  /** Each line of `order` is a permutation. */
  inputs: { x: Tensor; order: Tensor };
  /** Each place in a line takes its value from the place that `order` names. */
  outputs: { out: Tensor };
  /** If `inverse`, each place gives its value to that place instead. */
  attributes: { readonly axis: number; readonly inverse: boolean };
};

const THREADS = 256;

const takeInOrder = /* @__PURE__ */ defineMap('reorder', (dtype: DType) => ({
  inputs: { x: dtype, order: 'u32' },
  output: dtype,
  uniforms: LINE_UNIFORMS,
  declarations: LINE_FUNCTIONS,
  element: 'return load_x(alongLine(index, load_order(index)));',
}));

/** It is the order that is scattered, and not the values, because two halves share a word. */
const invertShader = /* @__PURE__ */ defineShader('invertOrder', () => ({
  bindings: { order: reads('u32'), inverse: writes('u32') },
  uniforms: { ...LINE_UNIFORMS, size: 'u32' },
  threads: THREADS,
  declarations: LINE_FUNCTIONS,
  main: wgsl`
    let index = group * ${THREADS}u + thread;
    if (index < params.size) { inverse[alongLine(index, order[index])] = placeInLine(index); }`,
}));

function gpu({ context, inputs: { x, order }, outputs: { out }, attributes }: KernelCall<ReorderSignature>): void {
  const lines = linesOf(x.shape, attributes.axis);
  const inverse = attributes.inverse ? scratch(context, order.shape, 'u32') : undefined;
  if (inverse) {
    dispatch(context, invertShader(undefined), {
      bindings: { order, inverse },
      uniforms: { ...lines, size: x.size },
      groups: Math.ceil(x.size / THREADS),
    });
  }
  const inputs = { x, order: inverse ?? order };
  takeInOrder(context, isHalf(x.dtype) ? x.dtype : 'u32', { inputs, output: out, uniforms: lines });
}

function cpu(call: KernelCall<ReorderSignature>): void {
  const { x, order } = call.inputs;
  const { out } = call.outputs;
  const { axis, inverse } = call.attributes;
  const lines = linesOf(x.shape, axis);
  const values = loadElements(x);
  const result = values.slice();
  for (const [index, place] of loadElements(order).entries()) {
    const other = alongLine(lines, index, place);
    result[inverse ? other : index] = values[inverse ? index : other];
  }
  storeElements(out, result);
}

/** The second half of `sort`, and its gradient of every order. */
export const reorderOperator: Operator<ReorderSignature> = /* @__PURE__ */ new Operator({
  name: 'reorder',
  kernels: /* @__PURE__ */ kernelPair(DTYPES, gpu, cpu),
  gradient: {
    uses: () => [reorderOperator],
    saves: ['order'],
    backward({ cotangents, saved: { order }, attributes: { axis, inverse } }): { x: Tensor } {
      const x = cotangents.out as Tensor;
      const call = { dtype: x.dtype, caller: 'sort', inputs: { x, order }, outputs: { out: x } };
      return { x: reorderOperator.run(x.context, { ...call, attributes: { axis, inverse: !inverse } }).out };
    },
  },
});
