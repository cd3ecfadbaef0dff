import type { FloatDType, OutOptions, Tensor } from '@wgops/core';
import { checkOptions, kernelPair } from '@wgops/core/internal';
import { checkTensor, FLOAT_DTYPES, Operator } from '@wgops/core/kernel';
import { type Axes, checkEps, selectRows } from '../arguments.js';
import { rowCount } from '../rows/layout.js';
import { cpuBackward, cpuForward } from './cpu.js';
import type { L2NormalizeBackwardSignature, L2NormalizeSignature } from './signatures.js';
import { gpuBackward, gpuForward } from './webgpu.js';

/** The operator that the gradient of `l2Normalize` runs. */
export const l2NormalizeBackwardOperator: Operator<L2NormalizeBackwardSignature> = /* @__PURE__ */ new Operator({
  name: 'l2NormalizeBackward',
  kernels: /* @__PURE__ */ kernelPair(FLOAT_DTYPES, gpuBackward, cpuBackward),
});

/** The operator behind `l2Normalize`. */
export const l2NormalizeOperator: Operator<L2NormalizeSignature> = /* @__PURE__ */ new Operator({
  name: 'l2Normalize',
  kernels: /* @__PURE__ */ kernelPair(FLOAT_DTYPES, gpuForward, cpuForward),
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
export interface L2NormalizeOptions<D extends FloatDType = FloatDType> extends OutOptions<Tensor<D>> {
  /** What to take the length over; the last axis by default. */
  readonly axis?: Axes;
  /** The least length to divide by; 1e-12 by default. */
  readonly eps?: number;
}

/**
 * `x / max(‖x‖, eps)`, with the Euclidean length along `axis`.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([3, 4], [2]);
 * console.log(await l2Normalize(x).read()); // [0.6, 0.8]
 * ```
 */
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
