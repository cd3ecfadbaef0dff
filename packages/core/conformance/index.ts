import type { Suite } from '@wgops/testing';
import { addSuite } from './add.js';
import { castSuite } from './cast.js';
import { sumToSuite } from './sum-to.js';

export const suites: readonly Suite[] = [addSuite, castSuite, sumToSuite];
