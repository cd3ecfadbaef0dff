import type { Context } from '@wgops/core';
import { type Kernel, Operator, type Signature } from '@wgops/core/kernel';
import { cudaVariants } from '#cuda-attention';
import { cpuBackward } from '../cpu/backward.js';
import { cpuForward } from '../cpu/forward.js';
import { backwardOf } from '../webgpu/launch/backward.js';
import { forwardOf } from '../webgpu/launch/forward.js';
import { matrixVariant } from '../webgpu/matrix/variant.js';
import { portableVariant } from '../webgpu/portable/variant.js';
import type { Variant } from '../webgpu/variant.js';
import type { BackwardSignature, ForwardSignature } from './signatures.js';

function kernelsOf<S extends Signature>(ofVariant: (variant: Variant) => Kernel<S>, reference: Kernel<S>): Kernel<S>[] {
  return [...[...cudaVariants, matrixVariant, portableVariant].map(ofVariant), reference];
}

const backwardKernels = /* @__PURE__ */ kernelsOf(backwardOf, cpuBackward);

/** Attention's gradient. It has none of its own. */
export const backwardOperator: Operator<BackwardSignature> = /* @__PURE__ */ new Operator({
  name: 'flashmaskBackward',
  kernels: backwardKernels,
});

const forwardKernels = /* @__PURE__ */ kernelsOf(forwardOf, cpuForward);

/** The operator behind `flashmaskAttention` and `flashmaskForward`. */
export const forwardOperator: Operator<ForwardSignature> = /* @__PURE__ */ new Operator({
  name: 'flashmaskAttention',
  kernels: forwardKernels,
  gradient: {
    uses: () => [backwardOperator],
    saves: ['q', 'k', 'v', 'sink', 'bias', 'plan', 'out', 'lse', 'outLow'],
    backward({ cotangents, saved, wanted, attributes, variant }): Partial<ForwardSignature['inputs']> {
      const { context, shape, dtype } = saved.out;
      // A variant that the forward call named binds the backward too, if it has one of that name.
      const hasVariant = backwardOperator.kernelsFor(context).some((kernel) => kernel.variant === variant);
      const { dq, dk, dv, dSink, dBias } = backwardOperator.run(context, {
        caller: 'flashmaskAttention',
        dtype,
        variant: hasVariant ? variant : undefined,
        inputs: { ...saved, dOut: cotangents.out ?? context.zeros(shape, dtype), dLse: cotangents.lse },
        outputs: { dq: wanted.q, dk: wanted.k, dv: wanted.v, dSink: wanted.sink, dBias: wanted.bias },
        attributes,
      });
      return { q: dq, k: dk, v: dv, sink: dSink, bias: dBias };
    },
  },
});

/** Whether the context's kernels can attend in parts. One that a user has registered knows nothing of them. */
export function canAttendInParts(context: Context): boolean {
  return (
    forwardOperator.kernelsFor(context).every((kernel) => forwardKernels.includes(kernel)) &&
    backwardOperator.kernelsFor(context).every((kernel) => backwardKernels.includes(kernel))
  );
}
