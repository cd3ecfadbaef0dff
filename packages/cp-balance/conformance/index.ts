import type { Suite } from '@wgops/testing';
import { scoreChunksSuite } from './score-chunks.js';
import { shardSuite, unshardSuite } from './shard.js';

export const suites: readonly Suite[] = [scoreChunksSuite, shardSuite, unshardSuite];
