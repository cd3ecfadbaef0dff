import type { DType, Tensor } from '@wgops/core';
import {
  type Broadcast,
  broadcastKernels,
  defineBroadcast,
  FLOAT_DTYPES,
  type KernelCall,
  Operator,
  scratch,
} from '@wgops/core/kernel';

type Scaled = {
  inputs: { x: Tensor };
  outputs: { out: Tensor };
  attributes: { readonly factor: number; readonly sums: boolean };
};

const multipliers = /* @__PURE__ */ new Map<string, Broadcast>();

function multiplier(from: DType, to: DType): Broadcast {
  const key = `${from} ${to}`;
  const found =
    multipliers.get(key) ??
    defineBroadcast({
      name: 'mean',
      inputs: [from],
      numbers: ['f32'],
      outputs: [to],
      results: ['x0 * n0'],
      cpu(operands, results): void {
        results[0] = operands[0] * operands[1];
      },
    });
  multipliers.set(key, found);
  return found;
}

function run({ context, inputs: { x }, outputs: { out }, attributes: { factor, sums } }: KernelCall<Scaled>): void {
  // The factor comes after the sum, which then rounds no term, and before the result is rounded to a half.
  const source = sums ? scratch(context, out.shape, 'f32') : x;
  if (sums) multiplier(x.dtype, 'f32')(context, { shape: x.shape, inputs: [x], numbers: [1], outputs: [source] });
  multiplier(source.dtype, out.dtype)(context, {
    shape: out.shape,
    inputs: [source],
    numbers: [factor],
    outputs: [out],
  });
}

/** `x` summed to the shape of `out`, or else repeated to it, times a factor. Each is the other's gradient. */
export const meanOperator: Operator<Scaled> = /* @__PURE__ */ new Operator({
  name: 'mean',
  kernels: /* @__PURE__ */ broadcastKernels<Scaled>(FLOAT_DTYPES, run),
  gradient: {
    uses: () => [meanOperator],
    backward({ cotangents, wanted, attributes: { factor, sums } }): Partial<Scaled['inputs']> {
      const x = cotangents.out as Tensor;
      const call = { dtype: x.dtype, inputs: { x }, attributes: { factor, sums: !sums } };
      return { x: wanted.x && meanOperator.run(x.context, { ...call, outputs: { out: wanted.x } }).out };
    },
  },
});
