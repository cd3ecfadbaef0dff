import { add, vjp } from '@wgops/core';
import { normals, relativeError, sizeOf } from '@wgops/testing';
import { contextForTests } from '@wgops/testing/vitest';
import { expect, test } from 'vitest';
import { dot } from '../conformance/reference.js';
import {
  crossEntropy,
  groupNorm,
  l2Normalize,
  layerNorm,
  logSoftmax,
  rmsNorm,
  softmax,
  spectralNorm,
} from '../src/index.js';

const ctx = await contextForTests('cpu');
const random = (shape, seed) => ctx.tensor(normals(sizeOf(shape), seed), shape);
const X = [2, 4, 3];
const labels = ctx.tensor([3, 0, -100, 1, 1, 2], [2, 3], 'i32');
const { u, v } = spectralNorm(random(X, 0), random([4], 1), random([6], 2), { dim: 1, powerIters: 3 });
const both = ({ out, sum }) => add(out, sum);

/** A central difference is off by STEP² from the curvature, and by 2⁻²⁴ / STEP from the f32 results. */
const STEP = 2 ** -7;

// biome-ignore format: a table
test.each([
  ['layerNorm',     [X, [4], [4]],  (x, weight, bias) => layerNorm(x, { weight, bias, axis: 1, eps: 0.1 })],
  ['a bias alone',  [X, [4, 3]],    (x, bias) => layerNorm(x, { bias, axis: [1, 2] })],
  ['rmsNorm',       [X, X, [3]],    (x, residual, weight) => both(rmsNorm(x, { residual, weight }))],
  ['the sum alone', [X, X],         (x, residual) => layerNorm(x, { residual }).sum],
  ['groupNorm',     [X, [4], [4]],  (x, weight, bias) => groupNorm(x, 2, { weight, bias })],
  ['l2Normalize',   [X],            (x) => l2Normalize(x, { axis: 1 })],
  ['softmax',       [X],            (x) => softmax(x, { axis: 0 })],
  ['logSoftmax',    [X],            (x) => logSoftmax(x)],
  ['crossEntropy',  [X],            (x) => crossEntropy(x, labels, { axis: 1, labelSmoothing: 0.2 })],
  ['spectralNorm',  [X],            (w) => spectralNorm(w, u, v, { dim: 1, powerIters: 0 }).weight],
])('the gradients match finite differences: %s', async (_, shapes, f) => {
  const inputs = shapes.map(random);
  const { output, pullback } = vjp(f, inputs);
  const dOut = random(output.shape, 9);
  for (const [which, gradient] of pullback(dOut).entries()) {
    const values = await inputs[which].read();
    const lossAt = async (at, step) => {
      const moved = ctx.tensor(values.with(at, values[at] + step), shapes[which]);
      return dot(await f(...inputs.with(which, moved)).read(), await dOut.read());
    };
    const slopes = Array.from(values, async (_, at) => ((await lossAt(at, STEP)) - (await lossAt(at, -STEP))) / (2 * STEP));
    expect(relativeError(await gradient.read(), await Promise.all(slopes))).toBeLessThan(8 * STEP ** 2);
  }
});

test("spectral norm's vectors and sigma carry no gradient, and get none", async () => {
  const { output, pullback } = vjp((w, u, v) => spectralNorm(w, u, v, { dim: 1 }), [random(X, 0), u, v]);
  const [dw] = pullback({ u: output.u, v: output.v, sigma: output.sigma });
  const [, du, dv] = pullback({ weight: output.weight });
  for (const gradient of [dw, du, dv]) expect(await gradient.read()).toEqual(new Float32Array(gradient.size));
});

test('a fused add keeps the sum for the backward, and neither of its terms', () => {
  const before = ctx.memory().liveBytes;
  const pullback = ctx.scope(
    () => vjp((x, residual) => rmsNorm(x, { residual }), [random(X, 0), random(X, 1)]).pullback,
  );
  const statisticsBytes = 8 * 2 * 4;
  expect(ctx.memory().liveBytes - before).toBe(4 * sizeOf(X) + statisticsBytes);
  pullback.dispose();
});
