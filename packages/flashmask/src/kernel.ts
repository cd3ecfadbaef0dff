/**
 * Attention's operators, for adding a kernel or a back end.
 * @module
 */
export { backwardOperator, forwardOperator } from './attention/operators.js';
export type { AttentionAttributes, AttentionInputs, Backward, Forward } from './attention/signatures.js';
export type { Dropout } from './dropout.js';
export { type SumRowsSignature, sumRowsOperator } from './parallel/sum-rows.js';
export { type Band, type BandRecords, bandOperator } from './plan/band.js';
export type { PlanLayout, SideLayout } from './plan/layout.js';
export { type BuildPlan, planOperator } from './plan/operator.js';
