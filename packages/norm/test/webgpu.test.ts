import { add, vjp } from '@wgops/core';
import { normals, problemsOf, runCase, sizeOf } from '@wgops/testing';
import { contextForTests } from '@wgops/testing/vitest';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { rmsNormSuite } from '../conformance/row-cases.js';
import { rmsNorm } from '../src/index.js';

// Every test here runs f16 RMS norm with a weight, so that they share shaders.
const context = await contextForTests('default-limits');
const random = (shape, seed) => context.tensor(normals(sizeOf(shape), seed, { dtype: 'f16' }), shape, 'f16');

function gradientsFor(shape) {
  const { pullback } = vjp((x, weight) => rmsNorm(x, { weight }), [random(shape, 0), random([shape[1]], 1)]);
  return Promise.all(pullback(random(shape, 2)).map((gradient) => gradient.readBits()));
}

test('any number of rows of any length is right', async () => {
  const shapes = fc.tuple(
    fc.integer({ min: 0, max: 300 }),
    fc.integer({ min: 3, max: 64 }).map((vectors) => 8 * vectors),
  );
  const property = fc.asyncProperty(shapes, async (shape) => {
    const testCase = { name: 'random', dtype: 'f16', weight: 'f16', shape };
    expect(problemsOf(await runCase(rmsNormSuite, testCase, [{ name: 'default-limits', context }]))).toEqual([]);
  });
  await fc.assert(property, { seed: 0, numRuns: 20 });
});

test('gradients have the same bits each time, whatever was in the reused buffers', async () => {
  const first = await gradientsFor([500, 72]);
  context.scope(() => void rmsNorm(random([500, 72], 3), { weight: random([72], 4) }));
  expect(await gradientsFor([500, 72])).toEqual(first);
});

test('a new length compiles nothing', async () => {
  await gradientsFor([5, 200]);
  const compile = vi.spyOn(context.device, 'createShaderModule');
  onTestFinished(() => compile.mockRestore());
  await gradientsFor([31, 168]);
  expect(compile).not.toHaveBeenCalled();
});

test('a fused add gives what add and the norm give, also in place', async () => {
  const [x, residual, weight] = [random([9, 200], 0), random([9, 200], 1), random([200], 2)];
  const sum = add(x, residual);
  const out = rmsNorm(sum, { weight });
  rmsNorm(x, { residual, weight, out: x, sum: residual });
  expect([await x.readBits(), await residual.readBits()]).toEqual([await out.readBits(), await sum.readBits()]);
});
