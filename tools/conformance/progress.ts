import { type Outcome, problemsOf, summaryLine, titleOf } from '@wgops/testing';
import type { Receiver } from './jobs.js';
import type { Chosen } from './selection.js';

/** Prints failures as `run` gives them, a line as each heading's last case ends, and a total. Sets the exit status. */
export async function reportProgress(
  picks: readonly Chosen[],
  run: (receive: Receiver) => Promise<void>,
): Promise<void> {
  console.log('\nThe worst relative error in each group, for f32, f16 and bf16:');
  const results = picks.map((): readonly Outcome[] | undefined => undefined);
  await run((index, outcomes) => {
    const { suite, testCase, heading } = picks[index];
    results[index] = outcomes;
    for (const problem of problemsOf(outcomes)) console.log(`FAIL ${suite.name}, ${titleOf(testCase)} on ${problem}`);
    const group = results.filter((_, at) => picks[at].heading === heading).flat();
    if (group.length > 0 && group.every((outcome) => outcome !== undefined)) console.log(summaryLine(heading, group));
  });

  if (results.includes(undefined)) throw new Error('a job ended before it had run its cases');
  const outcomes = results.flatMap((own) => own ?? []);
  if (outcomes.length === 0) throw new Error('no case that can run here matches these options; --help explains them');
  const failed = outcomes.filter(({ problems }) => problems.length > 0).length;
  console.log(`\n${outcomes.length - failed} passed and ${failed} failed in ${process.uptime().toFixed(0)} s`);
  if (failed > 0) process.exitCode = 1;
}
