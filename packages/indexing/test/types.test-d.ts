// Checked by `npm run typecheck`, and never run.
import type { Context, Tensor } from '@wgops/core';
import { expectTypeOf } from 'vitest';
import {
  arange,
  argmax,
  argsort,
  concat,
  cumsum,
  ellipsis,
  embedding,
  gather,
  indexAdd,
  indexGet,
  indexPut,
  maskedFill,
  nonzero,
  prepareIds,
  sample,
  scatterAdd,
  slice,
  sort,
  split,
  takeAlongAxis,
  topK,
} from '../src/index.js';

declare const ctx: Context;
const half = ctx.zeros([2, 3], 'f16');
const single = ctx.zeros([2, 3]);
const ids = ctx.zeros([2], 'i32');
const mask = ctx.zeros([3], 'bool');

expectTypeOf(indexGet(half, [0, null, ellipsis, slice(), ids, mask])).toEqualTypeOf<Tensor<'f16'>>();
expectTypeOf(embedding(half, prepareIds(ids, 2))).toEqualTypeOf<Tensor<'f16'>>();
expectTypeOf(indexPut(half, [ids], 1)).toEqualTypeOf<Tensor<'f16', 2>>();
expectTypeOf(takeAlongAxis(half, ids)).toEqualTypeOf<Tensor<'f16', 2>>();
expectTypeOf(scatterAdd(half, ids, half)).toEqualTypeOf<Tensor<'f16', 2>>();
expectTypeOf(maskedFill(mask, mask, true)).toEqualTypeOf<Tensor<'bool', 1>>();
expectTypeOf(concat([half, half])).toEqualTypeOf<Tensor<'f16', 2>>();
expectTypeOf(concat(Array.of(half))).toEqualTypeOf<Tensor<'f16', 2>>();
expectTypeOf(sort(half)).toEqualTypeOf<Tensor<'f16', 2>>();
expectTypeOf(argsort(half)).toEqualTypeOf<Tensor<'i32', 2>>();
expectTypeOf(cumsum(mask)).toEqualTypeOf<Tensor<'i32', 1>>();
expectTypeOf(nonzero(mask)).resolves.toEqualTypeOf<Tensor<'i32', 1>[]>();
expectTypeOf(argmax(half)).toEqualTypeOf<Tensor<'i32', 1>>();
expectTypeOf(argmax(indexGet(half, []))).toEqualTypeOf<Tensor<'i32'>>();
expectTypeOf(sample(half, { seed: 0 })).toEqualTypeOf<Tensor<'i32', 1>>();
expectTypeOf(topK(half, 2).values).toEqualTypeOf<Tensor<'f16', 2>>();
expectTypeOf(split(half, [1, 1])).toEqualTypeOf<[Tensor<'f16', 2>, Tensor<'f16', 2>]>();
expectTypeOf(split(half, 1)).toEqualTypeOf<Tensor<'f16', 2>[]>();
expectTypeOf(arange(ctx, 3)).toEqualTypeOf<Tensor<'i32', 1>>();
expectTypeOf(arange(ctx, 1, 3, { dtype: 'bf16' })).toEqualTypeOf<Tensor<'bf16', 1>>();

// @ts-expect-error: floats are no index
indexGet(half, [single]);
// @ts-expect-error: an array of ids must be a tensor
indexGet(half, [[0, 1]]);
// @ts-expect-error: a mask is no ids
gather(half, mask);
// @ts-expect-error: the dtypes differ
indexAdd(half, ids, single);
// @ts-expect-error: the dtypes differ
concat([half, single]);
// @ts-expect-error: `out` has another dtype
indexPut(half, [0], 1, { out: single });
// @ts-expect-error: the indices are i32
argsort(single, { out: single });
// @ts-expect-error: a float is filled with a number
maskedFill(half, mask, true);
// @ts-expect-error: several arrays need several lengths
prepareIds([ids, ids], 2);
