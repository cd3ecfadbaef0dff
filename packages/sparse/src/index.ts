/**
 * COO and CSR tensors, with `maskAs`, products, softmax and transpose.
 * @module
 */
export { coalesce } from './coalesce/coalesce.js';
export { cooTensor } from './construct/coo-tensor.js';
export { csrTensor } from './construct/csr-tensor.js';
export type { IndexData } from './construct/index-data.js';
export { type ToCooOptions, toCoo, toCsr } from './convert/convert.js';
export { maskAs } from './mask-as/mask-as.js';
export { type MaskedMatmulOptions, maskedMatmul } from './masked-matmul/masked-matmul.js';
export { matmul } from './matmul/matmul.js';
export { type SoftmaxOptions, softmax } from './softmax/softmax.js';
export { type CooTensor, type CsrTensor, type SparseLayout, SparseTensor } from './tensor.js';
export { toDense } from './to-dense/to-dense.js';
export { transpose } from './transpose/transpose.js';
