import type { Suite } from '@wgops/testing';
import { concatSuite } from './concat.js';
import { indexingSuites } from './indexing.js';
import { maskedFillSuite } from './masked-fill.js';
import { orderingSuites } from './ordering.js';

export const suites: readonly Suite[] = [...indexingSuites, concatSuite, maskedFillSuite, ...orderingSuites];
