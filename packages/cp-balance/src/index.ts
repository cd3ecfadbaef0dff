/**
 * Splits a masked sequence over context-parallel ranks, so that they share the work of attention evenly.
 * @module
 */
export { type AssignOptions, assignChunks, type Solver, type SolverOptions } from './assign.js';
export { planToSvg } from './picture.js';
export { type CompactMask, Plan, type PlanOptions, planBalance } from './plan.js';
export { type PlanJson, planFromJSON } from './plan-json.js';
export { type ScoreChunksOptions, scoreChunks } from './score-chunks/score-chunks.js';
export type { CostModel, TileSizeOptions } from './scores.js';
export { type ShardLayout, type ShardOptions, shard, unshard } from './shard/shard.js';
export type { Assignment } from './solvers/loads.js';
export type { Traffic, TrafficOptions } from './traffic.js';
export type { ScoreOptions } from './workload.js';
