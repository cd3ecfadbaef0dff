import type { Suite } from '../../../tools/conformance/suite.js';
import { matmulSuite } from './matmul.js';
import { meanSuite } from './mean.js';
import { transposeSuite } from './transpose.js';

export const suites: readonly Suite[] = [matmulSuite, transposeSuite, meanSuite];
