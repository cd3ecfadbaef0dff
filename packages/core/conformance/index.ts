import type { Suite } from '../../../tools/conformance/suite.js';
import { addSuite } from './add.js';
import { sumToSuite } from './sum-to.js';

export const suites: readonly Suite[] = [addSuite, sumToSuite];
