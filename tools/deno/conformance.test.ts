import { expect, test } from 'vitest';
import { SUITES } from '../conformance/suites.js';
import { inCi } from '../host/process.js';
import { runInDeno } from './run.js';

const TIMEOUT = 600_000;

// `npm test` sets the variable if it can get Deno, and otherwise says that this was left out. CI may not leave it out.
test.runIf(inCi || process.env.WGOPS_DENO)(
  'a sample of every suite passes in Deno',
  async () => {
    const { ok, stdout, output } = await runInDeno({ sample: true }, { timeout: TIMEOUT });
    expect(ok, output).toBe(true);
    const reported = new Set(stdout.split('\n').map((line) => line.split(/[ ,]/)[0]));
    expect(SUITES.map(({ name }) => name).filter((name) => !reported.has(name))).toEqual([]);
  },
  TIMEOUT,
);
