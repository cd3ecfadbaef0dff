import type { Suite } from '@wgops/testing';
import { summarySuite } from './summary.js';
import { tileKindsSuite } from './tile-kinds.js';

export const suites: readonly Suite[] = [summarySuite, tileKindsSuite];
