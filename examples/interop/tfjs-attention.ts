// FlashMask attention as a differentiable operator of TensorFlow.js. `ctx` must be on the device of its back end.
import type { WebGPUBackend } from '@tensorflow/tfjs-backend-webgpu';
import * as tf from '@tensorflow/tfjs-core';
import type { Context, Tensor } from '@wgops/core';
import { type AttentionOptions, flashmaskBackward, flashmaskForward } from '@wgops/flashmask';

/** A copy of `x`, made on the GPU, as a tensor of each library. Making it submits all that tfjs has batched. */
function share(ctx: Context, x: tf.Tensor): [tf.Tensor, Tensor<'f32'>] {
  if (x.dtype !== 'float32') throw new TypeError(`attention takes float32 tensors, got ${x.dtype}`);
  // tfjs keeps new tensors, and small results of them, on the host, where `dataToGPU` refuses them.
  (tf.backend() as WebGPUBackend).uploadToGPU(x.dataId);
  const { tensorRef, buffer } = x.dataToGPU();
  return [tensorRef, ctx.wrap(buffer as GPUBuffer, x.shape)];
}

/**
 * Runs `work` on `inputs`, and gives tensors of `shapes` with what it wrote to its `outputs`. tfjs owns every
 * buffer, so `tf.tidy` and `dispose` free the results like any others.
 */
function run(
  ctx: Context,
  inputs: tf.Tensor[],
  shapes: number[][],
  work: (inputs: Tensor<'f32'>[], outputs: Tensor<'f32'>[]) => void,
): tf.Tensor[] {
  return tf.tidy(() =>
    ctx.scope(() => {
      const sources = inputs.map((x) => share(ctx, x)[1]);
      // `tf.fill` runs on the GPU, whereas `tf.zeros` would upload.
      const results = shapes.map((shape) => share(ctx, tf.fill(shape, 0)));
      work(
        sources,
        results.map(([, ours]) => ours),
      );
      // Before tfjs reads the results, or reuses the buffers of the copies.
      ctx.flush();
      return results.map(([theirs]) => theirs);
    }),
  );
}

/** Its first argument, marked as depending on the rest. Otherwise tfjs would take a gradient for a constant. */
const firstOrderOnly = tf.customGrad((gradient) => ({
  value: tf.clone(gradient as tf.Tensor),
  gradFunc: () => {
    throw new Error('attention has no second-order gradient');
  },
}));

/** `flashmaskAttention` on tensors of tfjs, `[batch, length, heads, size]`, with first-order gradients. */
export function attention(
  ctx: Context,
  q: tf.Tensor,
  k: tf.Tensor,
  v: tf.Tensor,
  options: Omit<AttentionOptions, 'sink'> = {},
): tf.Tensor {
  const [batch, length, heads] = q.shape;
  const resultShapes = [q.shape.with(-1, v.shape[v.rank - 1]), [batch, heads, length]];

  return tf.customGrad((...args) => {
    const [out, lse] = run(ctx, [q, k, v], resultShapes, ([q, k, v], [out, lse]) => {
      flashmaskForward(q, k, v, { ...options, out: { out, lse } });
    });
    const save = args.at(-1) as tf.GradSaveFunc;
    save([q, k, v, out, lse]);

    const gradFunc = (dOut: tf.Tensor, saved: tf.Tensor[]): tf.Tensor[] =>
      run(ctx, [dOut, ...saved], [q.shape, k.shape, v.shape], ([dOut, q, k, v, out, lse], [dq, dk, dv]) => {
        flashmaskBackward({ q, k, v, out, lse, dOut }, { ...options, out: { dq, dk, dv } });
      }).map((gradient) => firstOrderOnly(gradient, dOut, ...saved));
    return { value: out, gradFunc };
  })(q, k, v);
}
