// Rows whose parts have any sizes that f32 holds, against the float64 reference.

import { normals, problemsOf, runCase } from '@wgops/testing';
import { contextForTests } from '@wgops/testing/vitest';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { l2NormalizeSuite, layerNormSuite, rmsNormSuite } from '../conformance/row-cases.js';

const context = await contextForTests('default-limits');

test.each([layerNormSuite, rmsNormSuite, l2NormalizeSuite])('$name is right at any magnitude', async (suite) => {
  const exponents = fc.integer({ min: -100, max: 125 });
  const drops = fc.array(fc.oneof(fc.nat(4), fc.nat(250)), { minLength: 5, maxLength: 5 });
  const property = fc.asyncProperty(exponents, drops, fc.constantFrom(0, 1e-5), async (top, drops, eps) => {
    // A thread takes vectors that are 48 columns apart, so each sees one of six sizes.
    const sizes = [0, ...drops].map((drop) => 2 ** (top - drop));
    const x = normals(192, top + 100).map((value, at) => value * sizes[(at >> 3) % 6]);
    // The gradient is about dOut over x, and must itself be in range.
    const dOutScale = 2 ** Math.trunc(top / 2);
    const testCase = { name: 'random', dtype: 'f32', shape: [1, 192], eps, dOutScale, inputs: { x } };
    expect(problemsOf(await runCase(suite, testCase, [{ name: 'default-limits', context }]))).toEqual([]);
  });
  await fc.assert(property, { seed: 0, numRuns: 40 });
});
