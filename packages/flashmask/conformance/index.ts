import type { Suite } from '@wgops/testing';
import { attentionSuite } from './attention.js';
import { sumRowsSuite } from './sum-rows.js';

export const suites: readonly Suite[] = [attentionSuite, sumRowsSuite];
