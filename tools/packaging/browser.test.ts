import { join } from 'node:path';
import { expect, test } from 'vitest';
import { findChromium } from '../host/chromium.js';
import { inCi } from '../host/process.js';
import { root } from '../workspace.js';
import { runInBrowser } from './browser.js';

// A developer may have no Chromium, and then `npm test` says that this test was left out. CI may not.
test.runIf(inCi || findChromium())('the built packages run on WebGPU in headless Chromium', async () => {
  const report = await runInBrowser(join(root, 'tools/packaging/browser-page.ts'));
  const passed = { where: ['webgpu/portable'], problems: [] };
  expect(report).toEqual({
    'every tie of f16 (f32)': passed,
    'every value to f32 (f16)': passed,
    'families: causalDocument (f16)': passed,
    'families: globalWindow (f32)': passed,
  });
});
