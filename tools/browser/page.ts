// The script of the page that runs conformance cases.
import { createContext } from '@wgops/core';
import { type Outcome, runCase, titleOf } from '@wgops/testing';
import { SUITES } from '../conformance/suites.js';

const context = await createContext({ backend: 'webgpu' });

/** The browser's adapter. */
export const describe = (): string => context.description;

/** Runs one case on every variant that the browser's device can run. */
export function run(suiteName: string, title: string): Promise<Outcome[]> {
  const suite = SUITES.find(({ name }) => name === suiteName);
  const testCase = suite?.cases.find((each) => titleOf(each) === title);
  if (!suite || !testCase) throw new Error(`the page has no case "${title}" of ${suiteName}`);
  return runCase(suite, testCase, [{ name: 'webgpu', context, close: () => context.dispose() }]);
}
