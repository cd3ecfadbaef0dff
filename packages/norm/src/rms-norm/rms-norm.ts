import type { FloatDType, Tensor } from '@wgops/core';
import { checkOptions } from '@wgops/core/internal';
import { checkTensor, FLOAT_DTYPES, Operator } from '@wgops/core/kernel';
import { type Axes, selectRows } from '../arguments.js';
import type { NormBackwardSignature, NormSignature } from '../standardize/signatures.js';
import {
  backwardKernels,
  forwardKernels,
  gradientBy,
  type NormOptions,
  type ResidualOptions,
  type ResidualResult,
  standardize,
} from '../standardize/standardize.js';

/** The operator that the gradient of `rmsNorm` runs. */
export const rmsNormBackwardOperator: Operator<NormBackwardSignature> = /* @__PURE__ */ new Operator({
  name: 'rmsNormBackward',
  kernels: backwardKernels,
});

/** The operator behind `rmsNorm`. */
export const rmsNormOperator: Operator<NormSignature> = /* @__PURE__ */ new Operator({
  name: 'rmsNorm',
  kernels: forwardKernels,
  gradient: /* @__PURE__ */ gradientBy(rmsNormBackwardOperator),
});

/** Options of `rmsNorm`. */
export interface RmsNormOptions<D extends FloatDType = FloatDType> extends NormOptions<D> {
  /** What to normalise over; the last axis by default. `weight` has the shape of these axes. */
  readonly axis?: Axes;
}

/**
 * `sum = x + residual` and its RMS norm, in one pass.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([3, 4], [1, 2]);
 * const weight = ctx.tensor([1, 2], [2]);
 * console.log(await rmsNorm(x, { weight }).read()); // [0.849, 2.263]
 * ```
 */
export function rmsNorm<D extends FloatDType, R extends number>(
  x: Tensor<D, R>,
  options: RmsNormOptions<NoInfer<D>> & ResidualOptions<NoInfer<D>>,
): ResidualResult<D, R>;
/** `x / √(mean(x²) + eps) · weight`, with the mean along `axis`. */
export function rmsNorm<D extends FloatDType, R extends number>(
  x: Tensor<D, R>,
  options?: RmsNormOptions<NoInfer<D>> & { readonly residual?: undefined },
): Tensor<D, R>;
export function rmsNorm(
  x: Tensor<FloatDType>,
  options: RmsNormOptions<FloatDType> = {},
): Tensor<FloatDType> | ResidualResult<FloatDType> {
  checkTensor('rmsNorm', 'x', x, { dtypes: FLOAT_DTYPES });
  checkOptions('rmsNorm', options, ['weight', 'residual', 'eps', 'axis', 'out', 'sum']);
  const { layout, rowShape } = selectRows('rmsNorm', x.shape, options.axis);
  return standardize(rmsNormOperator, x, options, rowShape, { channels: layout, isCentered: false });
}
