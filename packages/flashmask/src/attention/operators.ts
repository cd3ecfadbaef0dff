import { Operator } from '@wgops/core/kernel';
import { cpuBackward } from '../cpu/backward.js';
import { cpuForward } from '../cpu/forward.js';
import { webgpuBackward } from '../webgpu/launch/backward.js';
import { webgpuForward } from '../webgpu/launch/forward.js';
import { matrixVariant } from '../webgpu/matrix/variant.js';
import { portableVariant } from '../webgpu/portable/variant.js';
import type { BackwardSignature, ForwardSignature } from './signatures.js';

/** Attention's gradient. It has none of its own. */
export const backwardOperator: Operator<BackwardSignature> = /* @__PURE__ */ new Operator({
  name: 'flashmaskBackward',
  kernels: [
    /* @__PURE__ */ webgpuBackward(matrixVariant),
    /* @__PURE__ */ webgpuBackward(portableVariant),
    cpuBackward,
  ],
});

/** The operator behind `flashmaskAttention` and `flashmaskForward`. */
export const forwardOperator: Operator<ForwardSignature> = /* @__PURE__ */ new Operator({
  name: 'flashmaskAttention',
  kernels: [/* @__PURE__ */ webgpuForward(matrixVariant), /* @__PURE__ */ webgpuForward(portableVariant), cpuForward],
  gradient: {
    uses: () => [backwardOperator],
    saves: ['q', 'k', 'v', 'sink', 'plan', 'out', 'lse', 'outLow'],
    backward({ cotangents, saved, wanted, attributes, variant }): Partial<ForwardSignature['inputs']> {
      const { context, shape, dtype } = saved.out;
      // A variant that the forward call named binds the backward too, if it has one of that name.
      const hasVariant = backwardOperator.kernelsFor(context).some((kernel) => kernel.variant === variant);
      const { dq, dk, dv, dSink } = backwardOperator.run(context, {
        caller: 'flashmaskAttention',
        dtype,
        variant: hasVariant ? variant : undefined,
        inputs: { ...saved, dOut: cotangents.out ?? context.zeros(shape, dtype), dLse: cotangents.lse },
        outputs: { dq: wanted.q, dk: wanted.k, dv: wanted.v, dSink: wanted.sink },
        attributes,
      });
      return { q: dq, k: dk, v: dv, sink: dSink };
    },
  },
});
