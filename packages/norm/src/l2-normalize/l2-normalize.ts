import type { FloatDType, Tensor } from '@wgops/core';
import { checkOptions, checkTensor, FLOAT_DTYPES, Operator } from '@wgops/core/kernel';
import { type Axes, checkEps, selectRows } from '../arguments.js';
import { floatKernels } from '../kernels.js';
import { rowCount } from '../rows/layout.js';
import { cpuBackward, cpuForward } from './cpu.js';
import type { Backward, Forward } from './signatures.js';
import { webgpuBackward, webgpuForward } from './webgpu.js';

export const l2NormalizeBackwardOperator: Operator<Backward> = /* @__PURE__ */ new Operator({
  name: 'l2NormalizeBackward',
  kernels: /* @__PURE__ */ floatKernels(webgpuBackward, cpuBackward),
});

export const l2NormalizeOperator: Operator<Forward> = /* @__PURE__ */ new Operator({
  name: 'l2Normalize',
  kernels: /* @__PURE__ */ floatKernels(webgpuForward, cpuForward),
  gradient: {
    uses: () => [l2NormalizeBackwardOperator],
    saves: ['x', 'norm'],
    backward: ({ cotangents, saved: { x, norm }, attributes }) => {
      const { context, shape, dtype } = x;
      const inputs = { x, norm, dOut: cotangents.out as typeof x };
      const outputs = { dx: { shape, dtype } };
      return { x: l2NormalizeBackwardOperator.run(context, { dtype, inputs, outputs, attributes }).dx };
    },
  },
});

/** Options of `l2Normalize`. */
export interface L2NormalizeOptions<D extends FloatDType> {
  /** What to take the length over; the last axis by default. */
  readonly axis?: Axes;
  /** The least length to divide by; 1e-12 by default. */
  readonly eps?: number;
  /** Takes the result in place of a new tensor. */
  readonly out?: Tensor<D>;
}

/** `x / max(‖x‖, eps)`, with the Euclidean length along `axis`. */
export function l2Normalize<D extends FloatDType, R extends number>(
  x: Tensor<D, R>,
  options: L2NormalizeOptions<NoInfer<D>> = {},
): Tensor<D, R> {
  checkTensor('l2Normalize', 'x', x, { dtypes: FLOAT_DTYPES });
  checkOptions('l2Normalize', options, ['axis', 'eps', 'out']);
  const { context, shape, dtype } = x;
  const { axis, eps = 1e-12 } = options;
  const { layout } = selectRows('l2Normalize', shape, axis);
  checkEps('l2Normalize', eps);
  const { out, norm } = l2NormalizeOperator.run(context, {
    dtype,
    inputs: { x },
    outputs: { out: { shape, dtype }, norm: { shape: [rowCount(layout)], dtype: 'f32' } },
    into: { out: options.out },
    attributes: { layout, eps },
  });
  norm.dispose();
  return out as Tensor<D, R>;
}
