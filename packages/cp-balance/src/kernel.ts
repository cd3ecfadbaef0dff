/**
 * The operators behind `scoreChunks`, `shard` and `unshard`, for registering a kernel or a back end.
 * @module
 */
export { type ScoreChunksSignature, scoreChunksOperator } from './score-chunks/score-chunks.js';
export type { Tiling } from './scores.js';
export {
  type Placement,
  type ShardSignature,
  type Shards,
  shardOperator,
  type UnshardSignature,
  unshardOperator,
} from './shard/operators.js';
