// FlashMask attention on the arrays of jax-js. `ctx` must be on `getWebGPUDevice()`.
import { numpy as np, type OwnedFunction } from '@jax-js/jax';
import type { Context, Tensor } from '@wgops/core';
import { type AttentionOptions, flashmaskBackward, flashmaskForward } from '@wgops/flashmask';

/** A tensor on the buffer of `x`, which must outlive it. Asking for the buffer submits the work that fills it. */
function borrow<D extends 'f32' | 'f16'>(ctx: Context, x: np.Array): Tensor<D> {
  if (x.dtype !== np.float32 && x.dtype !== np.float16) {
    throw new TypeError(`attention takes float32 or float16 arrays, got ${x.dtype}`);
  }
  // Without `ref` the call would consume `x`, and give its buffer back to the pool of jax-js.
  return ctx.wrap(x.ref.gpuBufferSync(), x.shape, (x.dtype === np.float32 ? 'f32' : 'f16') as D);
}

/**
 * `flashmaskAttention` on arrays `[batch, length, heads, size]`, in the form of `vjp`: the result, and a pullback
 * to dispose of. Both consume their arguments, as functions of jax-js do.
 */
export function attentionVjp(
  ctx: Context,
  [q, k, v]: readonly np.Array[],
  options: Omit<AttentionOptions, 'sink'> = {},
): [np.Array, OwnedFunction<(dOut: np.Array) => [np.Array, np.Array, np.Array]>] {
  const [batch, length, heads] = q.shape;
  // jax-js cannot adopt a buffer, so the results go into new arrays, which nothing else has seen.
  const out = np.zeros(q.shape.with(-1, v.shape[v.ndim - 1]), { dtype: q.dtype });
  const lse = np.zeros([batch, heads, length]);
  const saved = [q, k, v, out, lse];

  ctx.scope(() => {
    const [q, k, v, out, lse] = saved.map((x) => borrow(ctx, x));
    flashmaskForward(q, k, v, { ...options, out: { out, lse: lse as Tensor<'f32'> } });
  });
  // Before jax-js reads the results, or reuses the buffer of an array that is gone.
  ctx.flush();

  function pullback(cotangent: np.Array): [np.Array, np.Array, np.Array] {
    const [dq, dk, dv] = [q, k, v].map((x) => np.zerosLike(x.ref));
    const arrays = [...saved, cotangent, dq, dk, dv];
    ctx.scope(() => {
      const [q, k, v, out, lse, dOut, dq, dk, dv] = arrays.map((x) => borrow(ctx, x));
      flashmaskBackward({ q, k, v, out, lse: lse as Tensor<'f32'>, dOut }, { ...options, out: { dq, dk, dv } });
    });
    ctx.flush();
    cotangent.dispose();
    return [dq, dk, dv];
  }

  function dispose(): void {
    for (const x of saved) x.dispose();
  }
  return [out.ref, Object.assign(pullback, { dispose })];
}
