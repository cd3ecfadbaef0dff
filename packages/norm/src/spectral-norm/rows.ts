// Two steps in one launch, for a weight with long rows: `v` becomes the direction of `Wᵀu`, and `W` is multiplied by it.
// A workgroup reads all of `Wᵀu` for its row anyway, so it finds the length too, and divides its product afterwards.
import type { Context, FloatDType, Tensor } from '@wgops/core';
import {
  defineShader,
  dispatch,
  FLOAT_FUNCTIONS,
  quadFunctions,
  quadType,
  reads,
  unroll,
  wgsl,
  workgroupReduce,
  writes,
} from '@wgops/core/kernel';
import { HELPERS } from '../rows/helpers.js';
import type { RowLayout } from '../rows/layout.js';

const THREADS = 128;
/** The quads that a thread has in flight. */
const LOADS = 4;
/** Shorter rows would leave most of a workgroup idle, and longer ones most of the GPU. */
const WIDTHS = { least: 512, most: 2 ** 14 };

/** Declares `dots_name(row, thread)`: the vector's dot products with that row of `w`, and with itself. */
function dotsWith(name: string): string {
  return wgsl`
    fn dots_${name}(row: u32, thread: u32) -> vec2f {
      var own = vec2f();
      for (var first = 0u; first < params.quads; first += ${LOADS * THREADS}u) {
        ${unroll(LOADS, (at) => `let quad${at} = first + ${at * THREADS}u + thread;`)}
        ${unroll(LOADS, (at) => `let w${at} = unpackQuad(w[row * params.quads + min(quad${at}, params.quads - 1u)]);`)}
        ${unroll(LOADS, (at) => `let x${at} = ${name}[min(quad${at}, params.quads - 1u)] * f32(quad${at} < params.quads);`)}
        ${unroll(LOADS, (at) => `own += vec2f(dot(w${at}, x${at}), dot(x${at}, x${at}));`)}
      }
      return sumAll(thread, own);
    }`;
}

const shader = /* @__PURE__ */ defineShader('spectralNormRows', (dtype: FloatDType) => ({
  bindings: {
    w: reads(quadType(dtype)),
    vProduct: reads('vec4f'),
    lastV: reads('vec4f'),
    nextV: writes('vec4f'),
    uProduct: writes('f32'),
  },
  uniforms: { quads: 'u32', eps: 'f32' },
  threads: THREADS,
  declarations: [
    FLOAT_FUNCTIONS,
    HELPERS,
    quadFunctions(dtype),
    workgroupReduce('sumAll', 'vec2f', THREADS, 'a + b'),
    ['vProduct', 'lastV'].map(dotsWith),
  ],
  main: wgsl`
    // The last rows are the ones that the pass before left in the cache.
    let row = params.groups - 1u - group;
    let dots = dots_vProduct(row, thread);
    let hasDirection = isFinite(dots.y) && !isZero(dots.y);
    let divisor = sqrt(dots.y) + params.eps;
    var product = dots.x / divisor;
    if (!hasDirection) {
      workgroupBarrier();
      product = dots_lastV(row, thread).x;
    }
    if (thread == 0u) { uProduct[row] = product; }
    if (group > 0u) { return; }
    for (var quad = thread; quad < params.quads; quad += ${THREADS}u) {
      nextV[quad] = select(lastV[quad], vProduct[quad] / divisor, hasDirection);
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
  const uniforms = { quads: vProduct.size / 4, eps };
  dispatch(context, shader(w.dtype as FloatDType), { bindings, uniforms, groups: uProduct.size });
}
