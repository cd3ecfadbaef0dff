import type { FloatDType, OutOptions, Tensor } from '@wgops/core';
import { checkOptions, kernelPair } from '@wgops/core/internal';
import { checkTensor, FLOAT_DTYPES, Operator } from '@wgops/core/kernel';
import { type Axes, selectRows } from '../arguments.js';
import { type RowLayout, rowCount } from '../rows/layout.js';
import { cpuLogSoftmax, cpuLogSoftmaxBackward, cpuSoftmax, cpuSoftmaxBackward } from './cpu.js';
import type {
  LogSoftmaxBackwardSignature,
  LogSoftmaxSignature,
  SoftmaxBackwardSignature,
  SoftmaxSignature,
} from './signatures.js';
import { gpuLogSoftmax, gpuLogSoftmaxBackward, gpuSoftmax, gpuSoftmaxBackward } from './webgpu.js';

/** The operator that the gradient of `softmax` runs. */
export const softmaxBackwardOperator: Operator<SoftmaxBackwardSignature> = /* @__PURE__ */ new Operator({
  name: 'softmaxBackward',
  kernels: /* @__PURE__ */ kernelPair(FLOAT_DTYPES, gpuSoftmaxBackward, cpuSoftmaxBackward),
});

/** The operator behind `softmax`. */
export const softmaxOperator: Operator<SoftmaxSignature> = /* @__PURE__ */ new Operator({
  name: 'softmax',
  kernels: /* @__PURE__ */ kernelPair(FLOAT_DTYPES, gpuSoftmax, cpuSoftmax),
  gradient: {
    uses: () => [softmaxBackwardOperator],
    saves: ['out'],
    backward: ({ cotangents, saved: { out }, attributes }) => {
      const { context, shape, dtype } = out;
      const inputs = { out, dOut: cotangents.out as typeof out };
      const outputs = { dx: { shape, dtype } };
      return { x: softmaxBackwardOperator.run(context, { dtype, inputs, outputs, attributes }).dx };
    },
  },
});

/** The operator that the gradient of `logSoftmax` runs. */
export const logSoftmaxBackwardOperator: Operator<LogSoftmaxBackwardSignature> = /* @__PURE__ */ new Operator({
  name: 'logSoftmaxBackward',
  kernels: /* @__PURE__ */ kernelPair(FLOAT_DTYPES, gpuLogSoftmaxBackward, cpuLogSoftmaxBackward),
});

/** The operator behind `logSoftmax`. */
export const logSoftmaxOperator: Operator<LogSoftmaxSignature> = /* @__PURE__ */ new Operator({
  name: 'logSoftmax',
  kernels: /* @__PURE__ */ kernelPair(FLOAT_DTYPES, gpuLogSoftmax, cpuLogSoftmax),
  gradient: {
    uses: () => [logSoftmaxBackwardOperator],
    saves: ['x', 'offsets'],
    backward: ({ cotangents, saved: { x, offsets }, attributes }) => {
      const { context, shape, dtype } = x;
      const inputs = { x, offsets, dOut: cotangents.out as typeof x };
      const outputs = { dx: { shape, dtype } };
      return { x: logSoftmaxBackwardOperator.run(context, { dtype, inputs, outputs, attributes }).dx };
    },
  },
});

/** Options of `softmax` and `logSoftmax`. */
export interface SoftmaxOptions<D extends FloatDType = FloatDType> extends OutOptions<Tensor<D>> {
  /** What the probabilities sum to 1 over; the last axis by default. */
  readonly axis?: Axes;
}

function checkCall(operator: string, x: Tensor, options: SoftmaxOptions<FloatDType>): RowLayout {
  checkTensor(operator, 'x', x, { dtypes: FLOAT_DTYPES });
  checkOptions(operator, options, ['axis', 'out']);
  return selectRows(operator, x.shape, options.axis).layout;
}

/**
 * `exp(x) / Σ exp(x)` along `axis`, for any finite `x`. An element of −∞ gets 0.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([1, 2, 3], [1, 3]);
 * console.log(await softmax(x).read()); // [0.09, 0.245, 0.665]
 * ```
 */
export function softmax<D extends FloatDType, R extends number>(
  x: Tensor<D, R>,
  options: SoftmaxOptions<NoInfer<D>> = {},
): Tensor<D, R> {
  const attributes = checkCall('softmax', x, options);
  const { context, shape, dtype } = x;
  const call = { dtype, inputs: { x }, outputs: { out: { shape, dtype } }, into: { out: options.out }, attributes };
  return softmaxOperator.run(context, call).out as Tensor<D, R>;
}

/**
 * `x − log Σ exp(x)` along `axis`. It is accurate where the probability itself would round to 0.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([1, 2, 3], [1, 3]);
 * console.log(await logSoftmax(x).read()); // [-2.408, -1.408, -0.408]
 * ```
 */
export function logSoftmax<D extends FloatDType, R extends number>(
  x: Tensor<D, R>,
  options: SoftmaxOptions<NoInfer<D>> = {},
): Tensor<D, R> {
  const attributes = checkCall('logSoftmax', x, options);
  const { context, shape, dtype } = x;
  const { out, offsets } = logSoftmaxOperator.run(context, {
    dtype,
    inputs: { x },
    outputs: { out: { shape, dtype }, offsets: { shape: [rowCount(attributes), 2], dtype: 'f32' } },
    into: { out: options.out },
    attributes,
  });
  offsets.dispose();
  return out as Tensor<D, R>;
}
