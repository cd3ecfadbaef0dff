import { afterAll, describe, expect, test } from 'vitest';
import { problemsOf } from './report.js';
import { runCase } from './run.js';
import { titleOf } from './suite.js';
import { SUITES } from './suites.js';
import { openTargets } from './targets.js';

const targets = await openTargets();
afterAll(() => {
  for (const target of targets) target.close();
});

for (const suite of SUITES) {
  describe(suite.name, () => {
    for (const testCase of suite.cases) {
      test(titleOf(testCase), async () => {
        const outcomes = await runCase(suite, testCase, targets);
        expect(outcomes).not.toEqual([]);
        expect(problemsOf(outcomes)).toEqual([]);
      });
    }
  });
}
