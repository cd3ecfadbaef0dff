// Checked by `npm run typecheck`, and never run.
import {
  add,
  type Context,
  cast,
  checkpoint,
  customGradient,
  grad,
  mapTensors,
  reshape,
  sumTo,
  type Tensor,
  tensorsOf,
  valueAndGrad,
  vjp,
} from '@wgops/core';
import { expectTypeOf } from 'vitest';

declare const ctx: Context;
const half = ctx.tensor([1, 2], [1, 2], 'f16');
const ids = ctx.zeros([2], 'i32');
const flags = ctx.zeros([2], 'bool');

expectTypeOf(half).toEqualTypeOf<Tensor<'f16', 2>>();
expectTypeOf(ctx.tensor([1], [])).toEqualTypeOf<Tensor<'f32', 0>>();
expectTypeOf(cast(half, 'u32')).toEqualTypeOf<Tensor<'u32', 2>>();
expectTypeOf(reshape(half, [-1])).toEqualTypeOf<Tensor<'f16', 1>>();
expectTypeOf(half.read()).resolves.toEqualTypeOf<Float32Array>();
expectTypeOf(ids.read()).resolves.toEqualTypeOf<Int32Array>();

const { pullback } = vjp((x, tree) => add(x, tree.bias), [half, { bias: half, ids }]);
expectTypeOf(pullback(half)).toEqualTypeOf<[Tensor<'f16', 2>, { bias: Tensor<'f16', 2>; ids: undefined }]>();

let stream = ctx.zeros([2, 2]);
stream = add(stream, stream);
customGradient({ name: 'identity', forward: (x: Tensor<'f32'>) => ({ output: x }), backward: (c) => [c] });
// @ts-expect-error: there is one input
customGradient({ name: 'twice', forward: (x: Tensor<'f32'>) => ({ output: x }), backward: (c) => [c, c] });
const withExtras = valueAndGrad((x: Tensor<'f16', 2>) => ({ loss: sumTo(x, []), x }));
expectTypeOf(withExtras(half).value.x).toEqualTypeOf<Tensor<'f16', 2>>();
expectTypeOf(checkpoint((x: typeof half) => x)(half)).toEqualTypeOf<Tensor<'f16', 2>>();

declare class Layer {
  context: Context;
  weights: Map<string, Tensor<'f32', 1>>;
  apply(x: Tensor): Tensor<'f32'>;
}
declare const layer: Layer;
expectTypeOf(grad((own: Layer) => own.apply(half))(layer).weights).toEqualTypeOf<Map<string, Tensor<'f32', 1>>>();
expectTypeOf(mapTensors(layer, (x) => cast(x, 'f16')).apply).toEqualTypeOf<Layer['apply']>();
expectTypeOf(tensorsOf(new Set([half]))).toEqualTypeOf<Tensor<'f16', 2>[]>();
expectTypeOf(ctx.scopeAsync(async () => half)).resolves.toEqualTypeOf<Tensor<'f16', 2>>();

// @ts-expect-error: the dtypes differ
add(half, ids);
// @ts-expect-error: bool has no arithmetic
add(flags, flags);
// @ts-expect-error: `out` has another dtype
sumTo(half, [2], { out: ids });
// @ts-expect-error: there is no such dtype
ctx.zeros([2], 'f64');
// @ts-expect-error: halves are 16 bits
ctx.tensorFromBits(new Uint32Array(2), [2], 'f16');
// @ts-expect-error: the cotangent has another dtype
pullback(ids);
// @ts-expect-error: an integer has no gradient
grad((x: Tensor<'i32'>) => sumTo(x, []));
// @ts-expect-error: the dtype is not inferred from what the caller hopes for
ctx.zeros([2]) satisfies Tensor<'f16'>;
