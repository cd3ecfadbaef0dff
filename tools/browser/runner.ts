import { type Outcome, titleOf } from '@wgops/testing';
import type { Chosen } from '../conformance/selection.js';
import { openModule } from '../packaging/browser.js';
import { bundleCases } from './bundle.js';

/** Headless Chromium, ready to run conformance cases. */
export interface BrowserRunner {
  describe(): Promise<string>;
  run(chosen: Chosen): Promise<Outcome[]>;
  close(): Promise<void>;
}

/** All cases share one page, so that each shader is compiled once. That is most of the time that they take. */
export async function openRunner(): Promise<BrowserRunner> {
  const page = await openModule(await bundleCases(new URL('page.ts', import.meta.url)));
  return {
    describe: () => page.call('describe'),
    run: ({ suite, testCase }) => page.call('run', suite.name, titleOf(testCase)),
    close: page.close,
  };
}
