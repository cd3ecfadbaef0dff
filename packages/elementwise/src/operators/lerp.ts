import { FLOAT_DTYPES } from '@wgops/core/kernel';
import { definePrimitive } from '../generator/define.js';
import type { ElementwiseFunction } from '../generator/types.js';
import { mul, sub } from './arithmetic.js';

/**
 * Interpolates from the nearer end. The factor is selected before the multiply, so it is exactly 0 at either end, and
 * fast math cannot turn `end - d * (1 - weight)` into `start + d * weight`.
 */
const LERP = `
  fn lerp(start: f32, end: f32, weight: f32) -> f32 {
    let nearStart = abs(weight) < 0.5;
    return fma(select(weight - 1.0, weight, nearStart), end - start, select(end, start, nearStart));
  }`;

/**
 * `start + weight · (end − start)`, which is exactly `start` at 0 and exactly `end` at 1. `weight` is not clamped,
 * and may be f32 beside halves.
 *
 * @example
 * ```ts
 * const start = ctx.tensor([1, 2], [2]);
 * const end = ctx.tensor([5, 10], [2]);
 * console.log(await lerp(start, end, 0.25).read()); // [2, 4]
 * lerp(start, end, 0.5, { out: start }); // in place
 * console.log(await start.read()); // [3, 6]
 * ```
 */
export const lerp: ElementwiseFunction<['start', 'end', { name: 'weight'; dtypes: ['shared', 'f32'] }]> =
  /* @__PURE__ */ definePrimitive(['start', 'end', { name: 'weight', dtypes: ['shared', 'f32'] }], {
    name: 'lerp',
    dtypes: FLOAT_DTYPES,
    functions: [LERP],
    wgsl: (_, start, end, weight) => `lerp(${start}, ${end}, ${weight})`,
    cpu: () => (start, end, weight) => {
      const distance = Math.fround(end - start);
      return Math.abs(weight) < 0.5 ? start + weight * distance : end - distance * (1 - weight);
    },
    gradient: (g, start, end, weight) => [mul(g, sub(1, weight)), mul(g, weight), mul(g, sub(end, start))],
  });
