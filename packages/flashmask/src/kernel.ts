/**
 * Attention's operators, for adding a kernel or a back end.
 * @module
 */
export { backwardOperator, forwardOperator } from './attention/operators.js';
export type {
  AttentionAttributes,
  AttentionInputs,
  BackwardSignature,
  ForwardSignature,
} from './attention/signatures.js';
export type { Dropout } from './dropout.js';
export { type MergeSignature, mergeOperator } from './parallel/merge.js';
export { type SpliceSignature, spliceOperator } from './parallel/splice.js';
export { type SumRowsSignature, sumRowsOperator } from './parallel/sum-rows.js';
export { type Band, type BandSignature, bandOperator } from './plan/band.js';
export { type ExtendSignature, extendOperator } from './plan/extend.js';
export type { PlanExtras, PlanLayout, SideLayout } from './plan/layout.js';
export { type PlanSignature, planOperator } from './plan/operator.js';
export { type RestrictSignature, restrictOperator, type Window } from './plan/restrict.js';
