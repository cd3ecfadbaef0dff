// The gradient of `max` and `min`. Each element that equals its extremum has a weight of one over their count.
import type { DType, Tensor } from '@wgops/core';
import { kernelPair } from '@wgops/core/internal';
import {
  type Broadcast,
  createMemo,
  defineBroadcast,
  FLOAT_DTYPES,
  type KernelCall,
  Operator,
  scratch,
  type TensorSpec,
} from '@wgops/core/kernel';

/** What the kernels of the gradient of `max` and `min` take. */
export type TiesSignature = {
  /** `values` has the shape of `extremum`, or that of `x`. */
  inputs: { x: Tensor; extremum: Tensor; values: Tensor };
  /** `values` times the weights, repeated or summed to the other of those shapes. */
  outputs: { out: Tensor };
  /** The public function that errors name. */
  attributes: { readonly caller: string };
};

const steps = /* @__PURE__ */ createMemo<Record<'count' | 'weigh', Broadcast>>();

function stepsFor(dtype: DType): Record<'count' | 'weigh', Broadcast> {
  return steps(dtype, () => ({
    count: defineBroadcast({
      name: 'countTies',
      inputs: [dtype, dtype],
      outputs: ['u32'],
      results: ['u32(x0 == x1)'],
      cpu([x, extremum], results): void {
        results[0] = Number(x === extremum);
      },
    }),
    // As in PyTorch, a NaN extremum makes the gradient of all its terms NaN.
    weigh: defineBroadcast({
      name: 'weighTies',
      inputs: [dtype, dtype, 'u32', dtype],
      outputs: [dtype],
      results: ['select(select(0.0, x3 / f32(x2), x0 == x1), x1, isNan(x1))'],
      cpu([x, extremum, count, value], results): void {
        results[0] = Number.isNaN(extremum) ? extremum : x === extremum ? value / count : 0;
      },
    }),
  }));
}

function run({ context, inputs: { x, extremum, values }, outputs: { out } }: KernelCall<TiesSignature>): void {
  const { count, weigh } = stepsFor(x.dtype);
  const counts = scratch(context, extremum.shape, 'u32');
  count(context, { shape: x.shape, inputs: [x, extremum], outputs: [counts] });
  weigh(context, { shape: x.shape, inputs: [x, extremum, counts, values], outputs: [out] });
}

/** The operator behind the gradient of `max` and `min`. Repeating and summing are each other's gradient. */
export const tiesOperator: Operator<TiesSignature> = /* @__PURE__ */ new Operator({
  name: 'shareAmongTies',
  kernels: /* @__PURE__ */ kernelPair(FLOAT_DTYPES, run, run),
  gradient: {
    uses: () => [tiesOperator],
    saves: ['x', 'extremum'],
    backward: ({ cotangents, saved: { x, extremum }, wanted, attributes: { caller } }) => ({
      values: wanted.values && shareAmongTies(caller, { x, extremum, values: cotangents.out as Tensor }, wanted.values),
    }),
  },
});

/** For gradients: one call of the operator. */
export function shareAmongTies(caller: string, inputs: TiesSignature['inputs'], out: TensorSpec): Tensor {
  const { context, dtype } = inputs.x;
  return tiesOperator.run(context, { caller, dtype, inputs, outputs: { out }, attributes: { caller } }).out;
}
