import type { Suite } from '../../../tools/conformance/suite.js';
import { summarySuite } from './summary.js';
import { tileKindsSuite } from './tile-kinds.js';

export const suites: readonly Suite[] = [summarySuite, tileKindsSuite];
