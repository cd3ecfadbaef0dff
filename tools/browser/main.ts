// `npm run conformance:browser`: runs the conformance cases in headless Chromium, on the built packages.
import { parseArgs } from 'node:util';
import { reportProgress } from '../conformance/progress.js';
import { type Chosen, pickCases, SELECTION_OPTIONS, SELECTION_USAGE } from '../conformance/selection.js';
import { ensureChromium } from '../host/chromium.js';
import { openRunner } from './runner.js';

async function check(picks: readonly Chosen[]): Promise<void> {
  ensureChromium();
  const runner = await openRunner();
  try {
    console.log(`webgpu: ${await runner.describe()}, in Chromium`);
    await reportProgress(picks, async (receive) => {
      for (const [index, chosen] of picks.entries()) receive(index, await runner.run(chosen));
    });
  } finally {
    await runner.close();
  }
}

try {
  const { values: options } = parseArgs({ options: SELECTION_OPTIONS });
  if (options.help) console.log(`Usage: npm run conformance:browser -- [OPTION...]\n\n${SELECTION_USAGE}`);
  else await check(pickCases(options));
} catch (error) {
  console.error(`conformance: ${(error as Error).message}`);
  process.exitCode = 2;
}
