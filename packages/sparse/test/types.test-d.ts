// Checked by `npm run typecheck`, and never run.
import { type Context, grad, sumTo, type Tensor, vjp } from '@wgops/core';
import { expectTypeOf } from 'vitest';
import {
  type CooTensor,
  type CsrTensor,
  coalesce,
  cooTensor,
  csrTensor,
  maskAs,
  maskedMatmul,
  matmul,
  type SparseTensor,
  softmax,
  toCoo,
  toCsr,
  toDense,
  transpose,
} from '../src/index.js';

declare const ctx: Context;
declare const either: SparseTensor<'f16'>;
const half = ctx.zeros([2, 2], 'f16');
const single = ctx.zeros([2, 2]);
const mask = csrTensor([0, 1, 1], [0], ctx.zeros([1], 'bool'), [2, 2]);
const coo = cooTensor([[0], [1]], ctx.zeros([1], 'f16'), [2, 2]);

expectTypeOf(mask).toEqualTypeOf<CsrTensor<'bool'>>();
expectTypeOf(mask.cols).toEqualTypeOf<Tensor<'i32'>>();
expectTypeOf(mask.indices).toEqualTypeOf<undefined>();
expectTypeOf(either.crows).toEqualTypeOf<Tensor<'i32'> | undefined>();
expectTypeOf(maskAs(half, mask)).toEqualTypeOf<CsrTensor<'f16'>>();
expectTypeOf(maskAs(single, coo).values).toEqualTypeOf<Tensor<'f32'>>();
expectTypeOf(mask.withValues(half)).toEqualTypeOf<CsrTensor<'f16'>>();
expectTypeOf(softmax(transpose(coo))).toEqualTypeOf<CooTensor<'f16'>>();
expectTypeOf(maskedMatmul(half, half, mask)).toEqualTypeOf<CsrTensor<'f16'>>();
expectTypeOf(matmul(either, half)).toEqualTypeOf<Tensor<'f16'>>();
expectTypeOf(coalesce(mask)).resolves.toEqualTypeOf<CsrTensor<'bool'>>();
expectTypeOf(toCoo(mask)).resolves.toEqualTypeOf<CooTensor<'bool'>>();
expectTypeOf(toCsr(half)).resolves.toEqualTypeOf<CsrTensor<'f16'>>();

expectTypeOf(grad((a: CooTensor<'f16'>) => sumTo(toDense(a), []))(coo)).toEqualTypeOf<CooTensor<'f16'>>();
const { pullback } = vjp((a, _mask) => softmax(a), [coo, mask]);
expectTypeOf(pullback(coo)).toEqualTypeOf<[CooTensor<'f16'>, undefined]>();
pullback(coo.values);

// @ts-expect-error: the dtypes differ
matmul(coo, single);
// @ts-expect-error: the dtypes differ
maskedMatmul(half, single, mask);
// @ts-expect-error: bool has no softmax
softmax(mask);
// @ts-expect-error: the mask is dense
maskAs(half, half);
// @ts-expect-error: `out` has another dtype
toDense(coo, { out: single });
// @ts-expect-error: indices are i32
cooTensor(single, half, [2, 2]);
// @ts-expect-error: the layouts differ
coo satisfies CsrTensor<'f16'>;
