import type { Suite } from '@wgops/testing';
import { elementwiseOperator } from '../src/kernel.js';
import { asWrittenCases } from './as-written.js';
import type { OwnCase } from './cases.js';
import { gridCases } from './grids.js';
import { lerpCases } from './lerp.js';
import { logicalCases } from './logical.js';
import { unaryCases } from './unary.js';

export const elementwiseSuite: Suite<OwnCase> = {
  name: 'elementwise',
  operator: elementwiseOperator,
  cases: [...lerpCases, ...gridCases, ...unaryCases, ...logicalCases, ...asWrittenCases],
  prepare: ({ trial }) => trial(),
};
