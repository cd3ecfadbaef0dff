import type { Suite } from '../../../tools/conformance/suite.js';
import { attentionSuite } from './attention.js';
import { sumRowsSuite } from './sum-rows.js';

export const suites: readonly Suite[] = [attentionSuite, sumRowsSuite];
