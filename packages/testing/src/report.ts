import { FLOAT_DTYPES } from '@wgops/core/kernel';
import type { Outcome } from './run.js';

/** The outcomes of one group of cases as a line: on each target and variant, the worst error in each float dtype. */
export function summaryLine(heading: string, outcomes: readonly Outcome[]): string {
  const cells = [...new Set(outcomes.map(({ where }) => where))].map((where) => {
    const own = outcomes.filter((outcome) => outcome.where === where);
    const failed = own.filter(({ problems }) => problems.length > 0).length;
    if (failed > 0) return `${where} ${failed} FAILED`;
    if (own.every(({ error }) => error === 0)) return `${where} exact`;
    const worst = FLOAT_DTYPES.map((float) => {
      const errors = own.filter(({ dtype }) => dtype === float).map(({ error }) => error);
      return errors.length > 0
        ? Math.max(...errors)
            .toExponential(0)
            .replace('0e+0', '0')
        : '-';
    });
    return `${where} ${worst.join(' ')}`;
  });
  return `${heading.padEnd(28)} ${cells.join(' | ')}`;
}

/** Every problem of a case, with where it arose. */
export function problemsOf(outcomes: readonly Outcome[]): string[] {
  return outcomes.flatMap(({ where, problems }) => problems.map((problem) => `${where}: ${problem}`));
}
