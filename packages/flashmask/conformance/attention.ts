import { forwardOperator } from '@wgops/flashmask/kernel';
import type { Suite } from '@wgops/testing';
import { CACHE_CASES } from './cache-cases.js';
import { type AttentionCase, prepare } from './case.js';
import { DECODING_CASES } from './decoding-cases.js';
import { ISOLATION_CASES } from './isolation-cases.js';
import { KNOWN_ANSWERS } from './known-answers.js';
import { MASK_CASES } from './mask-cases.js';
import { RANGE_CASES } from './range-cases.js';
import { SCORE_CASES } from './score-cases.js';
import { SHAPE_CASES } from './shape-cases.js';

/** Each case runs forward and backward on one variant, so this covers the backward and the planner too. */
export const attentionSuite: Suite<AttentionCase> = {
  name: 'attention',
  operator: forwardOperator,
  cases: [
    ...KNOWN_ANSWERS,
    ...MASK_CASES,
    ...SHAPE_CASES,
    ...DECODING_CASES,
    ...RANGE_CASES,
    ...ISOLATION_CASES,
    ...SCORE_CASES,
    ...CACHE_CASES,
  ],
  prepare,
};
