// Checked by `npm run typecheck`, and never run.
import {
  add as addTensors,
  type Context,
  cast,
  type FloatDType,
  grad,
  mapTensors,
  type Tensor,
  vjp,
} from '@wgops/core';
import { expectTypeOf } from 'vitest';
import {
  adamW,
  add,
  clamp,
  defineElementwise,
  dropout,
  exp,
  gelu,
  greater,
  lerp,
  logicalAnd,
  mul,
  randomNormal,
  randomUniform,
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
expectTypeOf(lerp(half, half, 0.5, { out: half })).toEqualTypeOf<Tensor<'f16', 2>>();
expectTypeOf(lerp(half, half, single)).toEqualTypeOf<Tensor<'f16', 2>>();
expectTypeOf(lerp(0, 1, half)).toEqualTypeOf<Tensor<'f16', 2>>();
expectTypeOf(sub(1, half)).toEqualTypeOf<Tensor<'f16', 2>>();
expectTypeOf(clamp(ids, 0, ids)).toEqualTypeOf<Tensor<'i32', 1>>();
expectTypeOf(greater(ids, 0)).toEqualTypeOf<Tensor<'bool', 1>>();
expectTypeOf(where(flags, half, 0)).toEqualTypeOf<Tensor<'f16', 2>>();
expectTypeOf(where(flags, 0, half)).toEqualTypeOf<Tensor<'f16', 2>>();
expectTypeOf(where(flags, 1, 0)).toEqualTypeOf<Tensor<'f32', 1>>();
expectTypeOf(logicalAnd(flags, greater(half, 0))).toEqualTypeOf<Tensor<'bool', 2>>();
expectTypeOf(dropout(half, { probability: 0.1, seed: 0 })).toEqualTypeOf<Tensor<'f16', 2>>();
expectTypeOf(randomUniform(ctx, [2, 3], { seed: 0 })).toEqualTypeOf<Tensor<'f32', 2>>();
expectTypeOf(randomNormal(ctx, [], { seed: 0, dtype: 'bf16' })).toEqualTypeOf<Tensor<'bf16', 0>>();

declare const unknownRank: Tensor<'f32'>;
declare const cubeOrNumber: Tensor<'f32', 3> | number;
const cube = ctx.zeros([2, 2, 2]);
expectTypeOf(mul(single, cube)).toEqualTypeOf<Tensor<'f32', 3>>();
expectTypeOf(mul(cube, ctx.zeros([]))).toEqualTypeOf<Tensor<'f32', 3>>();
expectTypeOf(mul(cube, unknownRank)).toEqualTypeOf<Tensor<'f32'>>();
expectTypeOf(mul(unknownRank, 2)).toEqualTypeOf<Tensor<'f32'>>();
expectTypeOf(mul(single, cubeOrNumber)).toEqualTypeOf<Tensor<'f32', 1 | 3>>();
expectTypeOf(mul(single, JSON.parse('')).shape.length).not.toEqualTypeOf<1>();
expectTypeOf(addTensors(single, cube)).toEqualTypeOf<Tensor<'f32', 3>>();
expectTypeOf(addTensors(unknownRank, cube)).toEqualTypeOf<Tensor<'f32'>>();
expectTypeOf(addTensors<'f32'>(single, cube)).toEqualTypeOf<Tensor<'f32'>>();

export function reassigned(): Tensor<'f32', 2> {
  let x = ctx.zeros([2, 2]);
  for (let turn = 0; turn < 2; turn++) x = add(x, mul(2, addTensors(x, single)));
  return x;
}

export function inAnyRank<D extends FloatDType, R extends number>(a: Tensor<D, R>): Tensor<D, R> {
  return addTensors(a, add(mul(2, exp(a)), mul(a, 2)));
}

export function inTwoRanks<A extends number, B extends number>(
  a: Tensor<'f32', A>,
  b: Tensor<'f32', B>,
): Tensor<'f32'> {
  adamW(a, b, { m: a, v: a }, { step: 1 });
  return mul(addTensors(a, b), add(a, b));
}

export function withOptions(
  options: { out?: Tensor<'f32'> } | undefined,
  pair: [Tensor<'f32'>, number],
): Tensor<'f32'>[] {
  return [
    mul(single, 2, options),
    mul(2, single, options),
    mul(...pair),
    mul<'f32'>(2, single),
    vjp(exp, [single]).output as Tensor<'f32'>,
  ];
}

export const asValue: (a: Tensor<'f32'>, b: Tensor<'f32'>) => Tensor<'f32'> = mul;
export const total: Tensor<'f32'> = [single, single].reduce((a, b) => add(a, b));

const weights = { embedding: cube, layers: [{ gain: single, name: 'first' }] };
const zeros = mapTensors(weights, ({ shape }) => ctx.zeros(shape));
const working = mapTensors(weights, (weight) => cast(weight, 'bf16'));
const gradients = grad((each: typeof working) => each.embedding)(working);
adamW(weights, gradients, { m: zeros, v: zeros }, { step: 1, copyTo: working });

const both = defineElementwise({
  name: 'both',
  inputs: [{ name: 'keep', dtypes: ['bool'] }, 'a', 'b'],
  formula: (keep, a, b) => [where(keep, a, b), greater(a, b)],
});
expectTypeOf(both(flags, half, 1)).toEqualTypeOf<[Tensor<'f16', 2>, Tensor<'bool', 2>]>();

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
// @ts-expect-error: so are those of a tree
adamW(working, gradients, { m: zeros, v: zeros }, { step: 1 });
// @ts-expect-error: the moments have another form
adamW(weights, gradients, { m: single, v: single }, { step: 1 });
// @ts-expect-error: the option is misspelt
mul(half, 2, { into: half });
// @ts-expect-error: an operand too many
mul(half, half, half);
// @ts-expect-error: the result has rank 3
export const row: Tensor<'f32', 1> = add(single, cube);
// @ts-expect-error: and so has this
export const other: Tensor<'f32', 1> = addTensors(single, cube);
// @ts-expect-error: the rank is not known
export const guess: Tensor<'f32', 1> = mul(unknownRank, single);
