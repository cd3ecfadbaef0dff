import type { DType, Tensor } from '@wgops/core';
import { defineMap, FLOAT_DTYPES, type KernelCall, Operator, wgsl } from '@wgops/core/kernel';
import { kernelsFor } from '../kernels.js';
import type { SwapAxesSignature } from '../signatures.js';
import { bitsOf } from '../units.js';

const swap = /* @__PURE__ */ defineMap('swapAxes', (dtype: DType) => ({
  inputs: { x: dtype },
  output: dtype,
  uniforms: { rows: 'u32', columns: 'u32' },
  element: wgsl`
    let line = index / params.rows;
    let item = line / params.columns;
    return load_x((item * params.rows + index % params.rows) * params.columns + line % params.columns);`,
}));

function swapOnWebGpu({ context, inputs, outputs: { out }, attributes }: KernelCall<SwapAxesSignature>): void {
  swap(context, out.dtype, { inputs, output: out, uniforms: attributes });
}

function swapOnCpu({
  inputs: { x },
  outputs: { out },
  attributes: { rows, columns },
}: KernelCall<SwapAxesSignature>): void {
  const [source, target] = [bitsOf(x), bitsOf(out)];
  for (let index = 0; index < out.size; index++) {
    const line = Math.floor(index / rows);
    target[index] = source[(Math.floor(line / columns) * rows + (index % rows)) * columns + (line % columns)];
  }
}

/** The operator that transposes the `b` of `maskedMatmul`. */
export const swapAxesOperator: Operator<SwapAxesSignature> = /* @__PURE__ */ new Operator({
  name: 'swapAxes',
  kernels: /* @__PURE__ */ kernelsFor(FLOAT_DTYPES, { webgpu: swapOnWebGpu, cpu: swapOnCpu }, ['dense']),
  gradient: {
    uses: () => [swapAxesOperator],
    backward: ({ cotangents }) => ({ x: swapAxes(cotangents.out as Tensor) }),
  },
});

/** The dense `x` with its last two axes swapped. */
export function swapAxes(x: Tensor): Tensor {
  const { context, dtype } = x;
  const [rows, columns] = x.shape.slice(-2);
  const outputs = { out: { shape: [...x.shape.slice(0, -2), columns, rows], dtype } };
  const call = { caller: 'maskedMatmul', dtype, inputs: { x }, outputs, attributes: { rows, columns } };
  return swapAxesOperator.run(context, call).out;
}
