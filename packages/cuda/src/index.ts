/**
 * The CUDA back end, for Node: every operator on an NVIDIA GPU, and kernels of your own in CUDA C++.
 * @module
 */
export type { CudaBackend } from './backend.js';
export type { GemmOperand, GemmShape } from './cublas.js';
export type { Gpu } from './driver.js';
export { captureGraph } from './graph.js';
export { type ArgumentOf, type CudaKernel, compileKernel, type KernelLaunch, type ParameterType } from './kernels.js';
export type { Compilations } from './modules.js';
export type { Nccl, NcclCommunicator, NcclMessages, NcclOptions } from './nccl.js';
export type { Compilation } from './nvrtc.js';
export { type CudaOptions, listGpus, openCuda } from './open.js';
export { pointerOf, wrapPointer } from './pointers.js';
export type { TensorMapLayout } from './tensor-map.js';
export { type Translation, translate } from './translate/index.js';
