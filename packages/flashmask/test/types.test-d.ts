// Checked by `npm run typecheck`, and never run.
import type { Tensor } from '@wgops/core';
import { flashmaskAttention } from '@wgops/flashmask';
import { expectTypeOf } from 'vitest';

declare const half: Tensor<'f16', 4>;
declare const single: Tensor<'f32', 4>;
declare const integers: Tensor<'i32', 4>;

expectTypeOf(flashmaskAttention(half, half, half, { mask: integers })).toEqualTypeOf<Tensor<'f16', 4>>();
expectTypeOf(flashmaskAttention(half, half, half, { returnLse: true }).lse).toEqualTypeOf<Tensor<'f32', 3>>();

declare const anyRank: Tensor<'f16'>;
declare const matrix: Tensor<'f16', 2>;

flashmaskAttention(anyRank, half, anyRank);
// @ts-expect-error: the operands have four axes
flashmaskAttention(matrix, matrix, matrix);
// @ts-expect-error: each of them has
flashmaskAttention(half, half, matrix);
// @ts-expect-error: the dtypes differ
flashmaskAttention(half, single, half);
// @ts-expect-error: attention is for floats
flashmaskAttention(integers, integers, integers);
// @ts-expect-error: records are integers
flashmaskAttention(half, half, half, { mask: single });
// @ts-expect-error: `out` has another dtype
flashmaskAttention(half, half, half, { out: single });
