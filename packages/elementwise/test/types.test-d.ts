// Checked by `npm run typecheck`, and never run.
import type { Context, FloatDType, Tensor } from '@wgops/core';
import { expectTypeOf } from 'vitest';
import {
  adamW,
  add,
  clamp,
  defineElementwise,
  exp,
  gelu,
  greater,
  lerp,
  mul,
  rotary,
  sub,
  where,
} from '../src/index.js';

declare const ctx: Context;
const half = ctx.tensor([1, 2], [1, 2], 'f16');
const single = ctx.zeros([2]);
const ids = ctx.zeros([2], 'i32');
const flags = ctx.zeros([2], 'bool');

expectTypeOf(exp(half)).toEqualTypeOf<Tensor<'f16', 2>>();
expectTypeOf(gelu(half, { approximate: 'tanh' })).toEqualTypeOf<Tensor<'f16', 2>>();
expectTypeOf(rotary(half, ids)).toEqualTypeOf<Tensor<'f16', 2>>();
expectTypeOf(lerp(half, half, 0.5, { out: half })).toEqualTypeOf<Tensor<'f16'>>();
expectTypeOf(lerp(half, half, single)).toEqualTypeOf<Tensor<'f16'>>();
expectTypeOf(lerp(0, 1, half)).toEqualTypeOf<Tensor<'f16'>>();
expectTypeOf(sub(1, half)).toEqualTypeOf<Tensor<'f16'>>();
expectTypeOf(clamp(ids, 0, ids)).toEqualTypeOf<Tensor<'i32'>>();
expectTypeOf(greater(ids, 0)).toEqualTypeOf<Tensor<'bool'>>();
expectTypeOf(where(flags, half, 0)).toEqualTypeOf<Tensor<'f16'>>();
expectTypeOf(where(flags, 0, half)).toEqualTypeOf<Tensor<'f16'>>();
expectTypeOf(where(flags, 1, 0)).toEqualTypeOf<Tensor<'f32'>>();

const both = defineElementwise({
  name: 'both',
  inputs: [{ name: 'keep', dtypes: ['bool'] }, 'a', 'b'],
  formula: (keep, a, b) => [where(keep, a, b), greater(a, b)],
});
expectTypeOf(both(flags, half, 1)).toEqualTypeOf<[Tensor<'f16'>, Tensor<'bool'>]>();

export function inAnyDType<D extends FloatDType>(a: Tensor<D>, b: Tensor<D>): Tensor<D> {
  return lerp(exp(a), mul(2, add(a, b)), 0.5);
}

// @ts-expect-error: the dtypes differ
lerp(half, ids, 0.5);
// @ts-expect-error: so do these
lerp(half, single, 0.5);
// @ts-expect-error: and these, after a number
clamp(0, half, single);
// @ts-expect-error: a weight is f32 or of the ends' dtype
lerp(single, single, half);
// @ts-expect-error: `out` has another dtype
lerp(half, half, 0.5, { out: single });
// @ts-expect-error: an integer has no exponential
exp(ids);
// @ts-expect-error: the condition is not a bool
where(half, half, half);
// @ts-expect-error: a definition takes floats unless it says otherwise
both(flags, ids, ids);
// @ts-expect-error: a formula cannot use a tensor
defineElementwise({ name: 'f', inputs: ['x'], formula: (x) => mul(x, half) });
// @ts-expect-error: a comparison is not a number
defineElementwise({ name: 'f', inputs: ['x'], formula: (x) => mul(x, greater(x, 0)) });
// @ts-expect-error: the weight that is updated is f32
adamW(half, half, { m: single, v: single }, { step: 1 });
