import type { Suite } from '../../../tools/conformance/suite.js';
import { concatSuite } from './concat.js';
import { indexingSuites } from './indexing.js';
import { maskedFillSuite } from './masked-fill.js';
import { orderingSuites } from './ordering.js';

export const suites: readonly Suite[] = [...indexingSuites, concatSuite, maskedFillSuite, ...orderingSuites];
