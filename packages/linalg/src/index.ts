/**
 * Batched matrix products, `transpose` and reductions, with gradients of every order.
 * @module
 */
export { type MatmulOptions, type MatmulRank, type MatmulVariant, matmul } from './matmul/matmul.js';
export { max, mean, min, type ReduceOptions, sum } from './reduce/reduce.js';
export { type TransposeOptions, transpose } from './transpose/transpose.js';
