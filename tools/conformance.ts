// Runs the conformance cases without a test runner. Bundled into one file in a folder of the repository's root, it
// needs only Node and Dawn.
import { writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { runCase } from '@wgops/testing';
import { BACKEND_NAMES, openTarget, openTargets, pickTargets, TARGET_NAMES, type Target } from '@wgops/testing/targets';
import { DEFAULT_JOBS, jobOf, OWN_JOB, type Receiver, runJobs, sendToParent } from './conformance/jobs.js';
import { reportProgress } from './conformance/progress.js';
import { pickCases, SELECTION_OPTIONS, SELECTION_USAGE } from './conformance/selection.js';
import { SUPPORT_FILE, supportPage } from './conformance/support.js';

const USAGE = `Usage: npm run conformance -- [OPTION...]

${SELECTION_USAGE}
  --backend NAME   only this back end's targets, which may be repeated: ${BACKEND_NAMES.join(', ')}; by default all but cuda
  --target NAME    only this target, which may be repeated: ${TARGET_NAMES.join(', ')}
  --variant NAME   only this variant, such as matrix or portable
  --jobs N         run in N processes; here ${DEFAULT_JOBS} by default
  --support        write docs/support.md, and run nothing`;

const OPTIONS = {
  ...SELECTION_OPTIONS,
  backend: { type: 'string', multiple: true },
  target: { type: 'string', multiple: true },
  variant: { type: 'string' },
  jobs: { type: 'string' },
  support: { type: 'boolean' },
} as const;

type Options = ReturnType<typeof parseArgs<{ options: typeof OPTIONS }>>['values'];

function countJobs({ jobs }: Options): number {
  if (jobs === undefined || /^[1-9]\d?$/.test(jobs)) return Number(jobs ?? DEFAULT_JOBS);
  throw new Error(`--jobs must be a whole number from 1 to 99, got "${jobs}"`);
}

/** Runs this process's share of the cases. */
async function runShare(options: Options, targets: readonly Target[], receive: Receiver): Promise<void> {
  for (const [index, { suite, testCase }] of pickCases(options).entries()) {
    if (jobOf(testCase, index, countJobs(options)) !== (OWN_JOB ?? 0)) continue;
    receive(index, await runCase(suite, testCase, targets, options));
  }
}

async function runAndReport(options: Options, targets: readonly Target[]): Promise<void> {
  const [picks, jobs] = [pickCases(options), countJobs(options)];
  for (const { name, context } of targets) console.log(`${name}: ${context.description}`);
  await reportProgress(picks, (receive) => (jobs > 1 ? runJobs(jobs, receive) : runShare(options, targets, receive)));
}

async function check(options: Options): Promise<void> {
  const targets = await openTargets(pickTargets(options));
  try {
    await (OWN_JOB === undefined ? runAndReport(options, targets) : runShare(options, targets, sendToParent));
  } finally {
    for (const target of targets) target.close();
  }
}

async function writeSupport(): Promise<void> {
  const { context, close } = await openTarget('default-limits');
  writeFileSync(SUPPORT_FILE, await supportPage(context).finally(close));
}

try {
  const { values: options } = parseArgs({ options: OPTIONS });
  if (options.help) console.log(USAGE);
  else await (options.support ? writeSupport() : check(options));
} catch (error) {
  console.error(`conformance: ${(error as Error).message}`);
  process.exitCode = 2;
}
