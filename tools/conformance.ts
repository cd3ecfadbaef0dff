// Runs the conformance cases without a test runner. It can be bundled into one file for a host that has only Node.
import { writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { DEFAULT_JOBS, jobOf, OWN_JOB, type Receiver, runJobs, sendToParent } from './conformance/jobs.js';
import { problemsOf, summaryLine } from './conformance/report.js';
import { type Outcome, runCase } from './conformance/run.js';
import { type Case, type Suite, titleOf } from './conformance/suite.js';
import { SUITES } from './conformance/suites.js';
import { SUPPORT_FILE, supportPage } from './conformance/support.js';
import { openTarget, openTargets, TARGET_NAMES, type Target, type TargetName } from './conformance/targets.js';

const USAGE = `Usage: npm run conformance -- [OPTION...]

  --suite NAME     only this suite, which may be repeated: ${SUITES.map(({ name }) => name).join(', ')}
  --case PATTERN   only the cases whose title, "group: name (dtype)", matches this regular expression
  --target NAME    only this target, which may be repeated: ${TARGET_NAMES.join(', ')}
  --variant NAME   only this variant, such as matrix or portable
  --jobs N         run in N processes; here ${DEFAULT_JOBS} by default
  --verbose        a line for each case, not for each group
  --support        write docs/support.md, and run nothing`;

const OPTIONS = {
  suite: { type: 'string', multiple: true },
  case: { type: 'string' },
  target: { type: 'string', multiple: true },
  variant: { type: 'string' },
  jobs: { type: 'string' },
  verbose: { type: 'boolean' },
  support: { type: 'boolean' },
  help: { type: 'boolean' },
} as const;

type Options = ReturnType<typeof parseArgs<{ options: typeof OPTIONS }>>['values'];

/** A case that the options pick, and the heading that it is reported under. */
interface Chosen {
  readonly suite: Suite;
  readonly testCase: Case;
  readonly heading: string;
}

function pickCases(options: Options): Chosen[] {
  const pattern = new RegExp(options.case ?? '');
  const stranger = options.suite?.find((name) => !SUITES.some((suite) => suite.name === name));
  if (stranger !== undefined) throw new Error(`there is no suite "${stranger}"\n\n${USAGE}`);
  return SUITES.filter(({ name }) => options.suite?.includes(name) ?? true).flatMap((suite) =>
    suite.cases
      .filter((testCase) => pattern.test(titleOf(testCase)))
      .map((testCase) => {
        const detail = options.verbose ? titleOf(testCase) : testCase.group;
        return { suite, testCase, heading: detail ? `${suite.name}, ${detail}` : suite.name };
      }),
  );
}

function pickTargets({ target }: Options): TargetName[] {
  const stranger = target?.find((name) => !TARGET_NAMES.some((known) => known === name));
  if (stranger !== undefined) throw new Error(`there is no target "${stranger}"; they are ${TARGET_NAMES.join(', ')}`);
  return TARGET_NAMES.filter((name) => target?.includes(name) ?? true);
}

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

/** Prints failures as they come, and a line as each heading's last case ends. */
async function runAndReport(options: Options, targets: readonly Target[]): Promise<void> {
  const [picks, jobs] = [pickCases(options), countJobs(options)];
  for (const { name, context } of targets) console.log(`${name}: ${context.description}`);
  console.log('\nThe worst relative error in each group, for f32, f16 and bf16:');

  const results = picks.map((): readonly Outcome[] | undefined => undefined);
  const receive: Receiver = (index, outcomes) => {
    const { suite, testCase, heading } = picks[index];
    results[index] = outcomes;
    for (const problem of problemsOf(outcomes)) console.log(`FAIL ${suite.name}, ${titleOf(testCase)} on ${problem}`);
    const group = results.filter((_, at) => picks[at].heading === heading).flat();
    if (group.length > 0 && group.every((outcome) => outcome !== undefined)) console.log(summaryLine(heading, group));
  };
  await (jobs > 1 ? runJobs(jobs, receive) : runShare(options, targets, receive));

  if (results.includes(undefined)) throw new Error('a job ended before it had run its cases');
  const outcomes = results.flatMap((own) => own ?? []);
  if (outcomes.length === 0) throw new Error(`no case that can run here matches these options\n\n${USAGE}`);
  const failed = outcomes.filter(({ problems }) => problems.length > 0).length;
  console.log(`\n${outcomes.length - failed} passed and ${failed} failed in ${process.uptime().toFixed(0)} s`);
  if (failed > 0) process.exitCode = 1;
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
