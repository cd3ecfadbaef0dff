// Clipping costs the step no memory traffic and no binding: it only changes the divisor, and whether the step applies.
import type { Tensor } from '@wgops/core';
import { defineBuiltin } from '../generator/define.js';
import type { Expression } from '../generator/expression.js';
import type { ElementwiseFunction } from '../generator/types.js';
import { abs, add, div, mul } from '../operators/arithmetic.js';
import { less } from '../operators/comparisons.js';
import { logicalAnd } from '../operators/logical.js';
import { maximum } from '../operators/selection.js';

/** What `clip_grad_norm_` adds to the norm. */
const EPSILON = 1e-6;

/** `infinity` is an operand, since fast math takes a comparison with that constant for true. */
const judge: ElementwiseFunction<['norm', 'max', 'lossScale', 'infinity'], readonly [Expression, Expression<'bool'>]> =
  /* @__PURE__ */ defineBuiltin({
    name: 'adamW',
    inputs: ['norm', 'max', 'lossScale', 'infinity'],
    formula: (norm, max, lossScale, infinity) => [
      mul(lossScale, maximum(1, div(add(div(norm, lossScale), EPSILON), max))),
      less(abs(norm), infinity),
    ],
  });

/** The options that scale the gradients and gate the step. */
export interface Guard {
  readonly lossScale: number | Tensor<'f32'>;
  readonly onlyIf: Tensor<'bool'> | undefined;
}

/** The guard that also clips gradients of norm `norm`, before unscaling, to a norm of `max` after it. */
export function clipped({ lossScale, onlyIf }: Guard, norm: Tensor<'f32'>, max: number): Guard {
  const [divisor, normIsFinite] = judge(norm, max, lossScale, Number.POSITIVE_INFINITY);
  return { lossScale: divisor, onlyIf: onlyIf ? logicalAnd(onlyIf, normIsFinite) : normIsFinite };
}
