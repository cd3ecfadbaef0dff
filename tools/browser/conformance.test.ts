import { problemsOf, titleOf } from '@wgops/testing';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { pickCases, sampleOf } from '../conformance/selection.js';
import { findChromium } from '../host/chromium.js';
import { inCi } from '../host/process.js';
import { openModule } from '../packaging/browser.js';
import { type BrowserRunner, openRunner } from './runner.js';

// A developer may have no Chromium, and then `npm test` says that these tests were left out. CI may not.
describe.runIf(inCi || findChromium())('in headless Chromium', () => {
  let runner: BrowserRunner;
  beforeAll(async () => {
    runner = await openRunner();
  });
  afterAll(() => runner?.close());

  // Attention's shaders take minutes to compile, and lavapipe runs all its cases within the same limits.
  const picks = pickCases().filter(({ testCase }) => testCase.backends?.includes('webgpu') ?? true);
  const sample = new Set(sampleOf(picks));
  for (const chosen of picks.filter((one) => one.suite.name !== 'attention' || sample.has(one))) {
    test(`${chosen.suite.name}, ${titleOf(chosen.testCase)}`, async () => {
      const outcomes = await runner.run(chosen);
      expect(outcomes).not.toEqual([]);
      expect(problemsOf(outcomes)).toEqual([]);
    });
  }

  test('a rejection that nothing in the page handles fails the call', async () => {
    const page = await openModule(`export function stray() {
      Promise.reject(new Error('stray'));
      return new Promise((resolve) => addEventListener('unhandledrejection', () => setTimeout(resolve)));
    }`);
    await expect(page.call('stray').finally(page.close)).rejects.toThrow('stray');
  });
});
