/**
 * Attention on a sequence that is split over ranks, collectives on trees of tensors, and ranks that run in one process.
 * @module
 */
export { type ContextParallelOptions, contextParallelAttention } from './attention.js';
export type { Communicator } from './communicator.js';
export { runInProcess } from './in-process.js';
export { type LayoutOptions, toBalanced, toContiguous } from './layout.js';
export type { RankOptions } from './routes.js';
export { splitCommunicator } from './split.js';
export { type AllReduceOptions, allReduce, type BroadcastOptions, broadcast } from './trees.js';
