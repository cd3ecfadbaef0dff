/**
 * Batched matrix products, `transpose`, `sum` and `mean`, with gradients of every order.
 * @module
 */
export { type MatmulOptions, type MatmulVariant, matmul } from './matmul/matmul.js';
export { mean, type ReduceOptions, sum } from './reduce/reduce.js';
export { type TransposeOptions, transpose } from './transpose/transpose.js';
