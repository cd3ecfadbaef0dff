// The options by which the conformance scripts pick cases.
import { type Case, type Suite, titleOf } from '@wgops/testing';
import { SUITES } from './suites.js';

/** For `parseArgs`. */
export const SELECTION_OPTIONS = {
  suite: { type: 'string', multiple: true },
  case: { type: 'string' },
  verbose: { type: 'boolean' },
  help: { type: 'boolean' },
} as const;

/** Their lines in a usage message. */
export const SELECTION_USAGE: string = `\
  --suite NAME     only this suite, which may be repeated: ${SUITES.map(({ name }) => name).join(', ')}
  --case PATTERN   only the cases whose title, "group: name (dtype)", matches this regular expression
  --verbose        a line for each case, not for each group`;

/** Their values. */
export interface Selection {
  readonly suite?: readonly string[];
  readonly case?: string;
  readonly verbose?: boolean;
}

/** A case that the options pick, and the heading that it is reported under. */
export interface Chosen {
  readonly suite: Suite;
  readonly testCase: Case;
  readonly heading: string;
}

/** The cases that the options pick, by default all. */
export function pickCases(options: Selection = {}): Chosen[] {
  const pattern = new RegExp(options.case ?? '');
  const stranger = options.suite?.find((name) => !SUITES.some((suite) => suite.name === name));
  if (stranger !== undefined) throw new Error(`there is no suite "${stranger}"; --help lists them`);
  return SUITES.filter(({ name }) => options.suite?.includes(name) ?? true).flatMap((suite) =>
    suite.cases
      .filter((testCase) => pattern.test(titleOf(testCase)))
      .map((testCase) => {
        const detail = options.verbose ? titleOf(testCase) : testCase.group;
        return { suite, testCase, heading: detail ? `${suite.name}, ${detail}` : suite.name };
      }),
  );
}

/** Of each suite: the first case of every group, and of every layout and dtype, since those choose the shaders; and the empty cases. */
export function sampleOf(picks: readonly Chosen[]): Chosen[] {
  const keys = [
    picks.map(({ suite, testCase: { group } }) => [suite.name, group].join()),
    picks.map(({ suite, testCase: { layout, dtype } }) => [suite.name, layout, dtype].join()),
  ];
  const isFirst = (at: number): boolean => keys.some((own) => own.indexOf(own[at]) === at);
  return picks.filter(({ testCase }, at) => isFirst(at) || /empty/i.test(titleOf(testCase)));
}
