// Two steps in one launch, for a weight with long rows: `v = normalize(Wᵀu)`, and `Wv`. A workgroup reads all of `Wᵀu`
// for its row anyway, so it also computes the norm, and divides its product by that afterwards.
import type { Context, FloatDType, Tensor } from '@wgops/core';
import { unroll, vec4Type } from '@wgops/core/internal';
import {
  defineShader,
  dispatch,
  FLOAT_FUNCTIONS,
  quadFunctions,
  reads,
  wgsl,
  workgroupReduce,
  writes,
} from '@wgops/core/kernel';
import { HELPERS } from '../rows/helpers.js';
import type { RowLayout } from '../rows/layout.js';

const THREADS = 128;
/** The vec4 loads that a thread has in flight. */
const LOADS = 4;
/** Shorter rows would leave most of a workgroup idle, and longer ones most of the GPU. */
const WIDTHS = { least: 512, most: 2 ** 14 };

/** Declares `dots_name(row, thread, scales)`: the rescaled vector's dot products with that row of `w` and itself. */
function dotsWith(name: string): string {
  return wgsl`
    fn dots_${name}(row: u32, thread: u32, scales: vec2f) -> vec2f {
      var partial = vec2f();
      for (var first = 0u; first < params.vec4s; first += ${LOADS * THREADS}u) {
        ${unroll(LOADS, (at) => `let index${at} = first + ${at * THREADS}u + thread;`)}
        ${unroll(LOADS, (at) => `let w${at} = unpackQuad(w[row * params.vec4s + min(index${at}, params.vec4s - 1u)]);`)}
        ${unroll(LOADS, (at) => `let x${at} = rescaled(${name}[min(index${at}, params.vec4s - 1u)], scales) * f32(index${at} < params.vec4s);`)}
        ${unroll(LOADS, (at) => `partial += vec2f(dot(w${at}, x${at}), dot(x${at}, x${at}));`)}
      }
      return sumAll(thread, partial);
    }`;
}

/**
 * Declares `findScales(thread)` and `rescaled(values, scales)`. The first scale brings the largest element of `vProduct`
 * near 1. If it was large, the second takes the length below 1, so that no product with a row is larger than the row.
 */
function rescaling(): string {
  return wgsl`
    ${workgroupReduce('maxAll', 'f32', THREADS, 'max(a, b)')}
    fn findScales(thread: u32) -> vec2f {
      var unit = 0.0;
      for (var index = thread; index < params.vec4s; index += ${THREADS}u) {
        ${unroll(4, (at) => `unit = max(unit, unitOf(vProduct[index][${at}]));`)}
      }
      unit = maxAll(thread, unit);
      return vec2f(unitRatio(1.0, unit), select(1.0, ${1 / (4 * Math.sqrt(WIDTHS.most))}, unit > 1.0));
    }
    fn rescaled(values: vec4f, scales: vec2f) -> vec4f {
      return fma(values, vec4f(scales.x), vec4f(opaque(0.0))) * scales.y;
    }`;
}

const shader = /* @__PURE__ */ defineShader('spectralNormRows', (dtype: FloatDType) => ({
  bindings: {
    w: reads(vec4Type(dtype)),
    vProduct: reads('vec4f'),
    lastV: reads('vec4f'),
    nextV: writes('vec4f'),
    uProduct: writes('f32'),
  },
  uniforms: { vec4s: 'u32', eps: 'f32' },
  threads: THREADS,
  declarations: [
    FLOAT_FUNCTIONS,
    HELPERS,
    quadFunctions(dtype),
    workgroupReduce('sumAll', 'vec2f', THREADS, 'a + b'),
    rescaling(),
    ['vProduct', 'lastV'].map(dotsWith),
  ],
  main: wgsl`
    // The last rows are the ones that the pass before left in the cache.
    let row = params.groups - 1u - group;
    var scales = vec2f(1.0);
    var dots = dots_vProduct(row, thread, scales);
    // Both are near the square of sigma. Scales are powers of two, so rows that decide differently still agree.
    if (!isModerate(dots.x) || !isModerate(dots.y)) {
      scales = findScales(thread);
      dots = dots_vProduct(row, thread, scales);
    }
    let hasDirection = isFinite(dots.y) && !isZero(dots.y);
    let divisor = sqrt(dots.y) + params.eps * scales.x * scales.y;
    var product = dots.x / divisor;
    if (!hasDirection) {
      workgroupBarrier();
      product = dots_lastV(row, thread, vec2f(1.0)).x;
    }
    if (thread == 0u) { uProduct[row] = product; }
    if (group > 0u) { return; }
    for (var index = thread; index < params.vec4s; index += ${THREADS}u) {
      nextV[index] = select(lastV[index], rescaled(vProduct[index], scales) / divisor, hasDirection);
    }`,
}));

/** Whether `normalizeAndMultiply` takes this layout. */
export function hasLongRows({ outer, length, inner }: RowLayout): boolean {
  return outer === 1 && length > 0 && inner % 4 === 0 && inner >= WIDTHS.least && inner <= WIDTHS.most;
}

/** Sets `nextV` to the direction of `vProduct`, or to `lastV` if that has none, and `uProduct` to `w` times it. */
export function normalizeAndMultiply(
  context: Context,
  bindings: Record<'w' | 'vProduct' | 'lastV' | 'nextV' | 'uProduct', Tensor>,
  eps: number,
): void {
  const { w, vProduct, uProduct } = bindings;
  const uniforms = { vec4s: vProduct.size / 4, eps };
  dispatch(context, shader(w.dtype as FloatDType), { bindings, uniforms, groups: uProduct.size });
}
