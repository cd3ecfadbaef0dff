// The CUDA back end's translator, on the shaders of every package. With WGOPS_ALL_CASES set, this runs every case and
// compiles every shader, which takes about a quarter of an hour.
import { createContext } from '@wgops/core';
import { problemsOf, runCase, titleOf } from '@wgops/testing';
import { temporaryFolder } from '@wgops/testing/vitest';
import { afterAll, describe, expect, test } from 'vitest';
import { HostBackend } from '../../packages/cuda/test/host/backend.js';
import { compileFor, hasNvrtc } from '../../packages/cuda/test/host/nvrtc.js';
import { SUITES } from './suites.js';

const takesAll = Boolean(process.env.WGOPS_ALL_CASES);
const CASES_OF_A_SUITE = 3;

const backend = new HostBackend(temporaryFolder());
const context = await createContext({ backend });
afterAll(() => context.dispose());

/** Cases from the start, the middle and the end, since a suite's later ones are of other layouts and dtypes. */
function sampleOf(cases) {
  const step = (cases.length - 1) / (CASES_OF_A_SUITE - 1);
  return [...new Set(Array.from({ length: CASES_OF_A_SUITE }, (_, at) => cases[Math.round(at * step)]))];
}

describe.each(SUITES)('$name, translated and built for the host', (suite) => {
  const cases = suite.cases.filter(({ backends }) => !backends);
  for (const testCase of takesAll ? cases : sampleOf(cases)) {
    test(titleOf(testCase), async () => {
      const outcomes = await runCase(suite, testCase, [{ name: backend.name, context }]);
      expect(outcomes).not.toEqual([]);
      expect(problemsOf(outcomes)).toEqual([]);
    });
  }
});

test.runIf(hasNvrtc).for(['sm_80', 'sm_90'])(
  'NVRTC compiles a shader of each family that those cases ran, for %s',
  { timeout: 3_600_000 },
  (architecture) => {
    const shaders = [...backend.kernels.keys()];
    const families = new Map(shaders.map((shader, at) => [takesAll ? at : shader.label.split(' ')[0], shader]));
    expect(families.size).toBeGreaterThan(SUITES.length);
    for (const { code, label } of families.values()) {
      const { warnings, sharedBytes, declaredSharedBytes } = compileFor(architecture, code, label);
      expect(warnings, label).toEqual([]);
      expect(sharedBytes, label).toBeLessThanOrEqual(declaredSharedBytes);
    }
  },
);
