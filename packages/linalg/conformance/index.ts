import type { Suite } from '../../../tools/conformance/suite.js';

export const suites: readonly Suite[] = [];
