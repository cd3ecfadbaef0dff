/**
 * The operators behind this package's functions, for registering a kernel or a back end. Those of `sum` and
 * `transpose` are core's.
 * @module
 */
export { matmulOperator } from './matmul/operator.js';
export type { Factor, MatmulSignature, Product } from './matmul/product.js';
export { type ExtremumSignature, extremumOperator } from './reduce/extremum-operator.js';
export { type MeanSignature, meanOperator } from './reduce/mean-operator.js';
export { type TiesSignature, tiesOperator } from './reduce/ties-operator.js';
