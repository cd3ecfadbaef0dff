import type { Suite } from '../../../tools/conformance/suite.js';
import { tileKindsSuite } from './tile-kinds.js';

export const suites: readonly Suite[] = [tileKindsSuite];
