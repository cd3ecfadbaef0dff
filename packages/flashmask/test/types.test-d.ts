// Checked by `npm run typecheck`, and never run.
import type { Tensor } from '@wgops/core';
import { flashmaskAttention } from '@wgops/flashmask';
import { expectTypeOf } from 'vitest';

declare const half: Tensor<'f16', 4>;
declare const single: Tensor<'f32', 4>;
declare const integers: Tensor<'i32', 4>;

expectTypeOf(flashmaskAttention(half, half, half, { mask: integers })).toEqualTypeOf<Tensor<'f16', 4>>();
expectTypeOf(flashmaskAttention(half, half, half, { returnLse: true }).lse).toEqualTypeOf<Tensor<'f32', 3>>();

// @ts-expect-error: the dtypes differ
flashmaskAttention(half, single, half);
// @ts-expect-error: attention is for floats
flashmaskAttention(integers, integers, integers);
// @ts-expect-error: records are integers
flashmaskAttention(half, half, half, { mask: single });
// @ts-expect-error: `out` has another dtype
flashmaskAttention(half, half, half, { out: single });
