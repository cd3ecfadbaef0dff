import type { Suite } from '@wgops/testing';
import { cumsumSuite } from './cumsum.js';
import { nonzeroSuite } from './nonzero.js';
import { argsortSuite, sortSuite } from './sort.js';

export const orderingSuites: readonly Suite[] = [argsortSuite, sortSuite, cumsumSuite, nonzeroSuite];
