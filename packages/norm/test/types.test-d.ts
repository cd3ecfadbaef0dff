// Checked by `npm run typecheck`, and never run.
import type { Context, Tensor } from '@wgops/core';
import { expectTypeOf } from 'vitest';
import {
  crossEntropy,
  groupNorm,
  layerNorm,
  rmsNorm,
  SpectralNormalizer,
  softmax,
  spectralNorm,
} from '../src/index.js';

declare const ctx: Context;
const half = ctx.zeros([2, 3], 'f16');
const row = ctx.zeros([3]);
const labels = ctx.zeros([2], 'i32');

expectTypeOf(layerNorm(half, { weight: row, bias: ctx.zeros([3], 'f16') })).toEqualTypeOf<Tensor<'f16', 2>>();
expectTypeOf(rmsNorm(half, { residual: half }).sum).toEqualTypeOf<Tensor<'f16', 2>>();
expectTypeOf(groupNorm(half, 1)).toEqualTypeOf<Tensor<'f16', 2>>();
expectTypeOf(softmax(row, { axis: [0] })).toEqualTypeOf<Tensor<'f32', 1>>();
expectTypeOf(crossEntropy(half, labels)).toEqualTypeOf<Tensor<'f32', 0>>();
expectTypeOf(crossEntropy(half, labels, { reduction: 'none' })).toEqualTypeOf<Tensor<'f32', 1>>();
expectTypeOf(spectralNorm(half, row, row).weight).toEqualTypeOf<Tensor<'f16', 2>>();
expectTypeOf(spectralNorm(half, row, row).sigma).toEqualTypeOf<Tensor<'f32', 0>>();
expectTypeOf(new SpectralNormalizer(half).apply(half)).toEqualTypeOf<Tensor<'f16', 2>>();

// @ts-expect-error: not a float
softmax(labels);
// @ts-expect-error: a weight has the dtype of x, or is f32
layerNorm(row, { weight: half });
// @ts-expect-error: a residual has the dtype of x
rmsNorm(half, { residual: row });
// @ts-expect-error: RMS norm has no bias
rmsNorm(row, { bias: row });
// @ts-expect-error: labels are i32
crossEntropy(half, row);
// @ts-expect-error: u and v are f32
spectralNorm(half, half, half);
