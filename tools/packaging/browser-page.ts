// The script of the page that browser.test.ts opens.
import { createContext } from '@wgops/core';
import { castSuite } from '../../packages/core/conformance/cast.js';
import { attentionSuite } from '../../packages/flashmask/conformance/attention.js';
import { problemsOf } from '../conformance/report.js';
import { runCase } from '../conformance/run.js';
import { type Suite, titleOf } from '../conformance/suite.js';

/** For each case that the page ran, where it ran and what went wrong. */
export type PageReport = Record<string, { where: string[]; problems: string[] }>;

/** A few conformance cases, since a browser's software driver compiles slowly. Attention's run in both directions. */
const PICKS: readonly [Suite, RegExp][] = [
  [castSuite, /^every (tie of f16|value to f32 \(f16)/],
  [attentionSuite, /^families: (causalDocument \(f16|globalWindow \(f32)/],
];

/** Runs operators on the browser's WebGPU. */
export async function run(): Promise<PageReport> {
  const context = await createContext({ backend: 'webgpu' });
  const target = { name: 'webgpu', context, close: () => context.dispose() } as const;
  const report: PageReport = {};
  for (const [suite, pattern] of PICKS) {
    for (const testCase of suite.cases.filter((each) => pattern.test(titleOf(each)))) {
      const outcomes = await runCase(suite, testCase, [target]);
      report[titleOf(testCase)] = { where: outcomes.map(({ where }) => where), problems: problemsOf(outcomes) };
    }
  }
  target.close();
  return report;
}
