// Vitest runs a file on one core, and compiling attention's shaders takes most of a run. So the cases are in three files.

import { type Case, problemsOf, runCase, type Suite, titleOf } from '@wgops/testing';
import { openTargets } from '@wgops/testing/targets';
import { afterAll, describe, expect, test } from 'vitest';
import { SUITES } from './suites.js';

type Part = 'attention in f16' | 'attention in other dtypes' | 'other operators';

/** By dtype, so that no two parts compile the same shader. */
function partOf({ name }: Suite, { dtype }: Case): Part {
  if (name !== 'attention') return 'other operators';
  return dtype === 'f16' ? 'attention in f16' : 'attention in other dtypes';
}

/** Declares a test for each case of one part. */
export async function testPart(part: Part): Promise<void> {
  const targets = await openTargets();
  afterAll(() => {
    for (const target of targets) target.close();
  });
  for (const suite of SUITES) {
    const cases = suite.cases.filter((testCase) => partOf(suite, testCase) === part);
    if (cases.length === 0) continue;
    describe(suite.name, () => {
      for (const testCase of cases) {
        test(titleOf(testCase), async () => {
          const outcomes = await runCase(suite, testCase, targets);
          expect(outcomes).not.toEqual([]);
          expect(problemsOf(outcomes)).toEqual([]);
        });
      }
    });
  }
}
