// Checked by the compiler, and never run.
import type { Tensor } from '@wgops/core';
import { matmul, max, mean, sum, transpose } from '../src/index.js';

declare const half: Tensor<'f16', 2>;
declare const single: Tensor<'f32', 2>;
declare const ids: Tensor<'i32', 2>;

declare const stack: Tensor<'f16', 3>;
declare const vector: Tensor<'f16', 1>;

matmul(half, half) satisfies Tensor<'f16', 2>;
matmul(stack, half) satisfies Tensor<'f16', 3>;
// @ts-expect-error A vector takes an axis away.
matmul(half, vector) satisfies Tensor<'f16', 2>;
matmul(half, half, { dtype: 'f32', out: single }) satisfies Tensor<'f32'>;
transpose(ids) satisfies Tensor<'i32', 2>;
sum(ids) satisfies Tensor<'i32'>;
max(ids, { axis: 0, keepDims: true }) satisfies Tensor<'i32', 2>;
// @ts-expect-error Without `keepDims`, the rank is not kept.
max(ids, { axis: 0 }) satisfies Tensor<'i32', 2>;
// @ts-expect-error The operands share a dtype.
matmul(half, single);
// @ts-expect-error The result has their dtype, or f32.
matmul(half, half, { dtype: 'bf16' });
// @ts-expect-error Without `dtype`, so does `out`.
matmul(half, half, { out: single });
// @ts-expect-error Integers have no mean.
mean(ids);
