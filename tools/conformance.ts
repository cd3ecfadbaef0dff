// Runs the conformance cases without a test runner. It can be bundled into one file for a host that has only Node.
import { writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { problemsOf, slowCasesNote, summaryLine } from './conformance/report.js';
import { isSoftware, type Outcome, runCase } from './conformance/run.js';
import { type Suite, titleOf } from './conformance/suite.js';
import { SUITES } from './conformance/suites.js';
import { SUPPORT_FILE, supportPage } from './conformance/support.js';
import { openTarget, openTargets, TARGET_NAMES, type Target } from './conformance/targets.js';

const USAGE = `Usage: npm run conformance -- [OPTION...]

  --suite NAME     only this suite: ${SUITES.map(({ name }) => name).join(', ')}
  --case PATTERN   only the cases whose title, "group: name (dtype)", matches this regular expression
  --target NAME    only this target, which may be repeated: ${TARGET_NAMES.join(', ')}
  --variant NAME   only this variant, such as matrix or portable
  --slow           on a software driver, also the cases whose shaders it takes minutes to compile
  --verbose        a line for each case, not for each group
  --support        write docs/support.md, and run nothing`;

const OPTIONS = {
  suite: { type: 'string' },
  case: { type: 'string' },
  target: { type: 'string', multiple: true },
  variant: { type: 'string' },
  slow: { type: 'boolean' },
  verbose: { type: 'boolean' },
  support: { type: 'boolean' },
  help: { type: 'boolean' },
} as const;

type Options = ReturnType<typeof parseArgs<{ options: typeof OPTIONS }>>['values'];

/** Prints failures as they come, and a line as each group ends. */
async function runSuite(suite: Suite, targets: readonly Target[], options: Options): Promise<Outcome[]> {
  const pattern = new RegExp(options.case ?? '');
  const cases = suite.cases.filter((testCase) => pattern.test(titleOf(testCase)));
  const headings = cases.map((testCase) =>
    options.verbose ? titleOf(testCase) : [suite.name, testCase.group].filter(Boolean).join(', '),
  );
  const all: Outcome[] = [];
  for (const heading of new Set(headings)) {
    const outcomes: Outcome[] = [];
    for (const testCase of cases.filter((_, at) => headings[at] === heading)) {
      const own = await runCase(suite, testCase, targets, options);
      for (const problem of problemsOf(own)) console.log(`FAIL ${suite.name}, ${titleOf(testCase)} on ${problem}`);
      outcomes.push(...own);
    }
    if (outcomes.length > 0) console.log(summaryLine(heading, outcomes));
    all.push(...outcomes);
  }
  return all;
}

async function check(options: Options): Promise<void> {
  const stranger = options.target?.find((name) => !TARGET_NAMES.some((known) => known === name));
  if (stranger !== undefined) throw new Error(`there is no target "${stranger}"\n\n${USAGE}`);
  const targets = await openTargets(TARGET_NAMES.filter((name) => options.target?.includes(name) ?? true));
  for (const { name, context } of targets) console.log(`${name}: ${context.description}`);
  console.log('\nThe worst relative error in each group, for f32, f16 and bf16:');
  const outcomes: Outcome[] = [];
  try {
    for (const suite of SUITES.filter(({ name }) => name === (options.suite ?? name))) {
      outcomes.push(...(await runSuite(suite, targets, options)));
    }
  } finally {
    for (const target of targets) target.close();
  }
  if (outcomes.length === 0) throw new Error(`no case that can run here matches these options\n\n${USAGE}`);
  const failed = outcomes.filter(({ problems }) => problems.length > 0).length;
  console.log(`\n${outcomes.length - failed} passed and ${failed} failed in ${process.uptime().toFixed(0)} s`);
  if (!options.slow && targets.some(({ context }) => isSoftware(context))) console.log(slowCasesNote(SUITES));
  if (failed > 0) process.exitCode = 1;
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
