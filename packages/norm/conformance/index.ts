import type { Suite } from '@wgops/testing';
import { crossEntropySuite } from './cross-entropy.js';
import {
  groupNormSuite,
  l2NormalizeSuite,
  layerNormSuite,
  logSoftmaxSuite,
  rmsNormSuite,
  softmaxSuite,
} from './row-cases.js';
import { spectralNormSuite } from './spectral-norm.js';

export const suites: readonly Suite[] = [
  layerNormSuite,
  rmsNormSuite,
  groupNormSuite,
  l2NormalizeSuite,
  softmaxSuite,
  logSoftmaxSuite,
  crossEntropySuite,
  spectralNormSuite,
];
