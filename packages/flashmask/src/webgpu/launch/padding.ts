// The kernels take rows whose length is a multiple of their variant's unit. Other head sizes are copied to and from
// padded tensors. That keeps odd rows of halves, where two rows share a word, out of every other shader.
import type { Context, DType, Tensor } from '@wgops/core';
import { defineMap, scratch, wgsl } from '@wgops/core/kernel';

const resize = /* @__PURE__ */ defineMap('resizeRows', ({ from, to }: { from: DType; to: DType }) => ({
  inputs: { x: from },
  output: to,
  uniforms: { oldWidth: 'u32', newWidth: 'u32', parts: 'u32' },
  element: wgsl`
    let column = index % params.newWidth;
    if (column >= params.oldWidth) { return 0.0; }
    let first = index / params.newWidth * params.parts * params.oldWidth + column;
    var sum = load_x(first);
    for (var part = 1u; part < params.parts; part++) { sum += load_x(first + part * params.oldWidth); }
    return sum;`,
}));

/**
 * Copies each row of `x` to one of `output`, cut or filled with zeros. If `x` has several heads for each of `output`'s,
 * they are added in order. It does nothing if the two are one tensor.
 */
export function copyRows(context: Context, x: Tensor, output: Tensor): void {
  if (x === output) return;
  const uniforms = { oldWidth: x.shape[3], newWidth: output.shape[3], parts: x.shape[2] / output.shape[2] || 1 };
  resize(context, { from: x.dtype, to: output.dtype }, { inputs: { x }, output, uniforms });
}

/**
 * `like` itself if a kernel can take it, and otherwise scratch space with padded rows. With several `parts`, it has that
 * many heads in f32 for each of `like`'s, which `copyRows` adds up.
 */
export function paddedLike(like: Tensor, unit: number, parts: number = 1): Tensor {
  const [batch, tokens, heads, width] = like.shape;
  const paddedWidth = Math.ceil(width / unit) * unit;
  if (paddedWidth === width && parts === 1) return like;
  return scratch(like.context, [batch, tokens, heads * parts, paddedWidth], parts > 1 ? 'f32' : like.dtype);
}

/** `x`, with rows that a kernel can take. */
export function padded(x: Tensor, unit: number): Tensor {
  const result = paddedLike(x, unit);
  copyRows(x.context, x, result);
  return result;
}
