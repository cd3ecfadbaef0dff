export { type AssignOptions, assignChunks, type Solver, type SolverOptions } from './assign.js';
export { planToSvg } from './picture.js';
export { type CompactMask, Plan, type PlanOptions, planBalance } from './plan.js';
export { type PlanJson, planFromJSON } from './plan-json.js';
export type { CostModel, TileSizeOptions } from './scores.js';
export type { Assignment } from './solvers/loads.js';
export type { Traffic } from './traffic.js';
export type { ScoreOptions } from './workload.js';
