// The norm of norms is the norm. Each workgroup writes that of its elements, and the same shader then runs on those,
// until one is left. None of them is larger than the result, so none overflows unless it does.
import type { Tensor } from '@wgops/core';
import { defineMultiTensor, unroll } from '@wgops/core/internal';
import { type KernelCall, reads, scratch, wgsl, workgroupReduce, writes } from '@wgops/core/kernel';
import { HELPERS } from '../rows/helpers.js';
import type { GlobalNormBackwardSignature, GlobalNormSignature } from './signatures.js';

const THREADS = 128;

/** A sum of squares is a `vec2f`: the sum, and the power of two that its terms were divided by before squaring. */
const MERGE = `
  fn inUnit(squares: vec2f, unit: f32) -> f32 {
    let ratio = unitRatio(squares.y, unit);
    return squares.x * ratio * ratio;
  }
  fn merge(a: vec2f, b: vec2f) -> vec2f {
    let unit = max(a.y, b.y);
    return vec2f(inUnit(a, unit) + inUnit(b, unit), unit);
  }`;

const normsByWorkgroup = /* @__PURE__ */ defineMultiTensor({
  name: 'globalNorm',
  operands: { x: 'read' },
  bindings: { norms: /* @__PURE__ */ writes('f32') },
  threads: THREADS,
  vectors: 4,
  declarations: [HELPERS, MERGE, /* @__PURE__ */ workgroupReduce('mergeAll', 'vec2f', THREADS, 'merge(a, b)')],
  main: (count) => wgsl`
    var largest = 0u;
    ${unroll(count, (at) => `largest = max(largest, bitcast<u32>(x[${at}]) & 0x7fffffffu);`)}
    let unit = unitOf(bitcast<f32>(largest));
    var squares = 0.0;
    ${unroll(count, (at) => `let term${at} = scaled(x[${at}], unitRatio(1.0, unit)); squares += term${at} * term${at};`)}
    let total = mergeAll(thread, vec2f(squares, unit));
    if (thread == 0u) { norms[params.firstGroup + group] = select(total.x, sqrt(total.x) * total.y, isFinite(total.x)); }`,
});

export function gpuGlobalNorm({ context, inputs, outputs: { norm } }: KernelCall<GlobalNormSignature>): void {
  let items = Object.values(inputs).map((x) => ({ tensors: [x] }));
  if (items.every(({ tensors: [x] }) => x.size === 0)) items = [{ tensors: [context.zeros([1])] }];
  for (let norms: Tensor | undefined; norms !== norm; items = [{ tensors: [norms] }]) {
    const { groups, launch } = normsByWorkgroup(context, items);
    norms = groups === 1 ? norm : scratch(context, [groups], 'f32');
    launch({ norms });
  }
}

/** Both `x` and the norm are first divided by the norm's power of two, so that its reciprocal is in range. */
const gradients = /* @__PURE__ */ defineMultiTensor({
  name: 'globalNormBackward',
  operands: { x: 'read', dx: 'write' },
  bindings: { norm: /* @__PURE__ */ reads('f32'), dNorm: /* @__PURE__ */ reads('f32') },
  threads: THREADS,
  vectors: 2,
  declarations: HELPERS,
  main: (count) => wgsl`
    let shrink = unitRatio(1.0, unitOf(norm[0]));
    let factor = select(dNorm[0] / scaled(norm[0], shrink), 0.0, isZero(norm[0]));
    ${unroll(count, (at) => `dx[${at}] = scaled(x[${at}], shrink) * factor;`)}`,
});

export function gpuGlobalNormBackward({ context, inputs, outputs }: KernelCall<GlobalNormBackwardSignature>): void {
  const items = Object.entries(outputs).map(([name, dx]) => ({ tensors: [inputs[name], dx] }));
  gradients(context, items).launch({ norm: inputs.norm, dNorm: inputs.dNorm });
}
