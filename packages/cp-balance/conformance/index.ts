import type { Suite } from '../../../tools/conformance/suite.js';
import { scoreChunksSuite } from './score-chunks.js';
import { shardSuite, unshardSuite } from './shard.js';

export const suites: readonly Suite[] = [scoreChunksSuite, shardSuite, unshardSuite];
