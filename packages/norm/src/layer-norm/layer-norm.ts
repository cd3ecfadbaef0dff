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

/** The operator that the gradient of `layerNorm` runs. */
export const layerNormBackwardOperator: Operator<NormBackwardSignature> = /* @__PURE__ */ new Operator({
  name: 'layerNormBackward',
  kernels: backwardKernels,
});

/** The operator behind `layerNorm`. */
export const layerNormOperator: Operator<NormSignature> = /* @__PURE__ */ new Operator({
  name: 'layerNorm',
  kernels: forwardKernels,
  gradient: /* @__PURE__ */ gradientBy(layerNormBackwardOperator),
});

/** Options of `layerNorm`. */
export interface LayerNormOptions<D extends FloatDType = FloatDType> extends NormOptions<D> {
  /** Added last. It has the dtype of `x`, or is f32. */
  readonly bias?: Tensor<D | 'f32'>;
  /** What to normalise over; the last axis by default. `weight` and `bias` have the shape of these axes. */
  readonly axis?: Axes;
}

/**
 * `sum = x + residual` and its layer norm, in one pass.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([1, 2, 3], [1, 3]);
 * console.log(await layerNorm(x).read()); // [-1.225, 0, 1.225]
 * ```
 */
export function layerNorm<D extends FloatDType, R extends number>(
  x: Tensor<D, R>,
  options: LayerNormOptions<NoInfer<D>> & ResidualOptions<NoInfer<D>>,
): ResidualResult<D, R>;
/** `(x − mean) / √(variance + eps) · weight + bias`, with the mean and the population variance along `axis`. */
export function layerNorm<D extends FloatDType, R extends number>(
  x: Tensor<D, R>,
  options?: LayerNormOptions<NoInfer<D>> & { readonly residual?: undefined },
): Tensor<D, R>;
export function layerNorm(
  x: Tensor<FloatDType>,
  options: LayerNormOptions<FloatDType> = {},
): Tensor<FloatDType> | ResidualResult<FloatDType> {
  checkTensor('layerNorm', 'x', x, { dtypes: FLOAT_DTYPES });
  checkOptions('layerNorm', options, ['weight', 'bias', 'residual', 'eps', 'axis', 'out', 'sum']);
  const { layout, rowShape } = selectRows('layerNorm', x.shape, options.axis);
  return standardize(layerNormOperator, x, options, rowShape, { channels: layout, isCentered: true });
}
