import type { Suite } from '@wgops/testing';
import { elementwiseOperator } from '../src/kernel.js';
import { adamWCases } from './adamw.js';
import { allFiniteSuite } from './all-finite.js';
import { asWrittenCases } from './as-written.js';
import type { OwnCase } from './cases.js';
import { gridCases } from './grids.js';
import { lerpCases } from './lerp.js';
import { rotarySuite } from './rotary.js';
import { unaryCases } from './unary.js';

const elementwiseSuite: Suite<OwnCase> = {
  name: 'elementwise',
  operator: elementwiseOperator,
  cases: [...lerpCases, ...gridCases, ...unaryCases, ...asWrittenCases, ...adamWCases],
  prepare: ({ trial }) => trial(),
};

export const suites: readonly Suite[] = [elementwiseSuite, rotarySuite, allFiniteSuite];
