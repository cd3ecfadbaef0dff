/**
 * The operators behind this package's functions, for registering a kernel or a back end.
 * @module
 */
export { coalesceOperator } from './coalesce/coalesce.js';
export { checkCooOperator } from './construct/coo-tensor.js';
export { checkCsrOperator } from './construct/csr-tensor.js';
export { maskAsOperator } from './mask-as/mask-as.js';
export { maskedMatmulOperator } from './masked-matmul/masked-matmul.js';
export { matmulOperator } from './matmul/matmul.js';
export { projectOperator } from './pattern/project.js';
export { expandRowsOperator, restartRowsOperator } from './pattern/rows.js';
export type * from './pattern/signatures.js';
export { findOffsetsOperator, findRunsOperator, sortOperator } from './pattern/sort.js';
export type * from './signatures.js';
export { softmaxGradientOperator, softmaxOperator } from './softmax/softmax.js';
export { sumRepeatsOperator } from './softmax/sum-repeats.js';
export { toDenseOperator } from './to-dense/to-dense.js';
export { transposeOperator } from './transpose/transpose.js';
