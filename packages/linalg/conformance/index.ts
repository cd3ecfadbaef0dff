import type { Suite } from '@wgops/testing';
import { matmulSuite } from './matmul.js';
import { meanSuite } from './mean.js';
import { transposeSuite } from './transpose.js';

export const suites: readonly Suite[] = [matmulSuite, transposeSuite, meanSuite];
