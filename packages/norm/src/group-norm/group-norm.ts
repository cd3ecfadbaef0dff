import type { FloatDType, Tensor } from '@wgops/core';
import { argumentError, checkInteger, checkOptions } from '@wgops/core/internal';
import { checkTensor, FLOAT_DTYPES, Operator } from '@wgops/core/kernel';
import { layoutOf } from '../rows/layout.js';
import type { NormBackwardSignature, NormSignature } from '../standardize/signatures.js';
import {
  backwardKernels,
  forwardKernels,
  gradientBy,
  type NormOptions,
  standardize,
} from '../standardize/standardize.js';

/** The operator that the gradient of `groupNorm` runs. */
export const groupNormBackwardOperator: Operator<NormBackwardSignature> = /* @__PURE__ */ new Operator({
  name: 'groupNormBackward',
  kernels: backwardKernels,
});

/** The operator behind `groupNorm`. */
export const groupNormOperator: Operator<NormSignature> = /* @__PURE__ */ new Operator({
  name: 'groupNorm',
  kernels: forwardKernels,
  gradient: /* @__PURE__ */ gradientBy(groupNormBackwardOperator),
});

/** Options of `groupNorm`. */
export interface GroupNormOptions<D extends FloatDType = FloatDType> extends NormOptions<D> {
  /** Added last. It has the dtype of `x`, or is f32. */
  readonly bias?: Tensor<D | 'f32'>;
}

/**
 * Layer norm over each of `groups` equal runs of the channels of `x`, which is `[N, C, ...]`, together with the axes
 * after them. `weight` and `bias` are `[C]`.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([1, 3, 10, 30], [1, 4]); // two groups of two channels
 * console.log(await groupNorm(x, 2).read()); // [-1, 1, -1, 1]
 * ```
 */
export function groupNorm<D extends FloatDType, R extends number>(
  x: Tensor<D, R>,
  groups: number,
  options: GroupNormOptions<NoInfer<D>> = {},
): Tensor<D, R> {
  checkTensor('groupNorm', 'x', x, { dtypes: FLOAT_DTYPES });
  if (x.shape.length < 2) throw argumentError('INVALID_SHAPE', 'groupNorm', 'the shape of x', '[N, C, ...]', x.shape);
  checkInteger('groupNorm', 'groups', groups, 1);
  checkOptions('groupNorm', options, ['weight', 'bias', 'eps', 'out']);
  const channels = layoutOf(x.shape, 1, 2);
  if (channels.length % groups !== 0) {
    const expected = `a divisor of the ${channels.length} channels of ${x}`;
    throw argumentError('INVALID_ARGUMENT', 'groupNorm', 'groups', expected, groups);
  }
  const geometry = { channels, groups, isCentered: true };
  return standardize(groupNormOperator, x, options, [channels.length], geometry) as Tensor<D, R>;
}
