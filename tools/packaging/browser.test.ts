import { join } from 'node:path';
import { expect, test } from 'vitest';
import { findChromium } from '../host/chromium.js';
import { inCi } from '../host/process.js';
import { root } from '../workspace.js';
import { runInBrowser } from './browser.js';

// A developer may have no Chromium, and then `npm test` says that this test was left out. CI may not.
test.runIf(inCi || findChromium())('the built packages run on WebGPU in headless Chromium', async () => {
  const report = await runInBrowser(join(root, 'tools/packaging/browser-page.ts'));
  expect(report).toEqual({ backend: 'webgpu', sum: [11, 22, 33] });
});
