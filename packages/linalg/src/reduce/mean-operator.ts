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
} from '@wgops/core/kernel';

/** What the kernels of `mean` take. */
export type MeanSignature = {
  inputs: { x: Tensor };
  outputs: { out: Tensor };
  /** Each result is divided by `terms`. With `sums`, `x` is summed to the shape of `out`; without, it is repeated. */
  attributes: { readonly terms: number; readonly sums: boolean };
};

const dividers = /* @__PURE__ */ createMemo<Broadcast>();

function divider(from: DType, to: DType): Broadcast {
  return dividers([from, to], () =>
    defineBroadcast({
      name: 'mean',
      inputs: [from],
      numbers: ['f32'],
      outputs: [to],
      results: ['x0 / n0'],
      cpu(operands, results): void {
        results[0] = operands[0] / operands[1];
      },
    }),
  );
}

function run(call: KernelCall<MeanSignature>): void {
  const { context } = call;
  const { x } = call.inputs;
  const { out } = call.outputs;
  const { terms, sums } = call.attributes;
  // The division comes after the sum, which then rounds no term, and before the result is rounded to a half.
  const source = sums ? scratch(context, out.shape, 'f32') : x;
  if (sums) divider(x.dtype, 'f32')(context, { shape: x.shape, inputs: [x], numbers: [1], outputs: [source] });
  divider(source.dtype, out.dtype)(context, {
    shape: out.shape,
    inputs: [source],
    numbers: [terms],
    outputs: [out],
  });
}

/** The operator behind `mean`. Summing and repeating are each other's gradient. */
export const meanOperator: Operator<MeanSignature> = /* @__PURE__ */ new Operator({
  name: 'mean',
  kernels: /* @__PURE__ */ kernelPair(FLOAT_DTYPES, run, run, { inPlace: true }),
  gradient: {
    uses: () => [meanOperator],
    backward({ cotangents, wanted, attributes: { terms, sums } }): Partial<MeanSignature['inputs']> {
      const x = cotangents.out as Tensor;
      const call = { dtype: x.dtype, inputs: { x }, attributes: { terms, sums: !sums } };
      return { x: wanted.x && meanOperator.run(x.context, { ...call, outputs: { out: wanted.x } }).out };
    },
  },
});
