import type { Suite } from '@wgops/testing';
import { maskAsSuite, toDenseSuite } from './mask-as.js';
import { maskedMatmulSuite, matmulSuite } from './products.js';
import { coalesceSuite, fromDenseSuite, transposeSuite } from './rearrange.js';
import { softmaxSuite } from './softmax.js';

export const suites: readonly Suite[] = [
  maskAsSuite,
  toDenseSuite,
  fromDenseSuite,
  coalesceSuite,
  transposeSuite,
  matmulSuite,
  maskedMatmulSuite,
  softmaxSuite,
];
