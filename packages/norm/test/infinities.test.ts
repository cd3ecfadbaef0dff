// WGSL lets a driver give anything for the exponential of an infinity. Those that we test on happen to give 0 for −∞,
// so this runs the cases with masks on one that does not.

import { problemsOf, runCase } from '@wgops/testing';
import { contextForTests } from '@wgops/testing/vitest';
import { expect, test, vi } from 'vitest';
import { crossEntropySuite } from '../conformance/cross-entropy.js';
import { logSoftmaxSuite, softmaxSuite } from '../conformance/row-cases.js';

const FINITE_EXP = `
  fn finiteExp(x: f32) -> f32 {
    return select(exp(x), 12345.0, (bitcast<u32>(x) << 1u) >= 0xff000000u);
  }`;

const context = await contextForTests('default-limits');
const compile = context.device.createShaderModule.bind(context.device);
const modules = vi
  .spyOn(context.device, 'createShaderModule')
  .mockImplementation(({ code, label }) =>
    compile({ label, code: code.replace(/\bexp\(/g, 'finiteExp(') + FINITE_EXP }),
  );

test.each([softmaxSuite, logSoftmaxSuite, crossEntropySuite])('$name uses no exponential of −∞', async (suite) => {
  modules.mockClear();
  for (const testCase of suite.cases.filter(({ name }) => /masks|past the range/.test(name))) {
    expect(problemsOf(await runCase(suite, testCase, [{ name: 'default-limits', context }]))).toEqual([]);
  }
  expect(modules).toHaveBeenCalled();
});
