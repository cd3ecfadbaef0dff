/**
 * The operators behind this package's functions, for registering a kernel or a back end. `sum` runs core's `sumTo`.
 * @module
 */
export { matmulOperator } from './matmul/operator.js';
export type { Factor, MatmulSignature, Product } from './matmul/product.js';
export { type MeanSignature, meanOperator } from './reduce/mean-operator.js';
export type { TransposeSignature } from './transpose/signature.js';
export { transposeOperator } from './transpose/transpose.js';
