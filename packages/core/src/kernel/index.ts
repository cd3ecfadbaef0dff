/**
 * The kit for writing operators, kernels and back ends.
 * @module
 */
export type { Backend, PendingError } from '../backend.js';
export { cachedTensor } from '../cache.js';
export type { Capture, Replay } from '../capture.js';
export { backendOf } from '../context.js';
export { bitsOf, loadElements, raiseFault, storeElements } from '../cpu/access.js';
export { FLOAT_DTYPES } from '../dtype.js';
export type { Elements } from '../encoding.js';
export type { ErrorInfo } from '../errors.js';
export { type BorrowedMemory, shareMemory, wrapMemory } from '../interop.js';
export { Operator, scratch } from '../operator.js';
export type {
  AnyOperator,
  GradientCall,
  Kernel,
  KernelCall,
  KernelKey,
  Layout,
  OperatorCall,
  OperatorGradient,
  ProposedCall,
  Signature,
  Tensors,
} from '../operator-types.js';
export { addOperator } from '../ops/add/add.js';
export { broadcastToOperator } from '../ops/broadcast-to/broadcast-to.js';
export { castOperator } from '../ops/cast/cast.js';
export {
  type CountNonzeroSignature,
  countNonzeroOperator,
  type LocateNonzeroSignature,
  locateNonzeroOperator,
} from '../ops/nonzero/nonzero.js';
export { sumToOperator } from '../ops/sum-to/sum-to.js';
export type { TransposeSignature } from '../ops/transpose/signature.js';
export { transposeOperator } from '../ops/transpose/transpose.js';
export type { BoundMemory, DeviceInfo, Launch, ShaderBackend } from '../shader-backend.js';
export { broadcastShapes } from '../shape.js';
export { Structure, Structured } from '../structure.js';
export { checkTensor, memoryOf, type TensorRule, type TensorSpec } from '../tensor.js';
export { compileInWarmUp, isWarmingUp } from '../warm-up.js';
export { elementLoader, FLOAT_FUNCTIONS, quadFunctions } from './access.js';
export { defineBroadcast } from './broadcast/broadcast.js';
export type { Broadcast, BroadcastCall, BroadcastSource } from './broadcast/types.js';
export { deviceInfoOf, matrixUnitsOf, scaledToGpu } from './device.js';
export { type Dispatch, dispatch } from './dispatch.js';
export { type ElementwiseFormula, type ElementwiseSignature, elementwiseKernels } from './elementwise.js';
export { defineMap, type MapArguments, type MapSource } from './map.js';
export { type FragmentPlace, type MatrixSyntax, type MatrixUnits, matrixSyntax } from './matrix.js';
export { createMemo, type Memo } from './memo.js';
export * from './primitives/index.js';
export {
  type Binding,
  defineShader,
  reads,
  type Shader,
  type ShaderSource,
  type UniformType,
  writes,
} from './shader.js';
export type { Axis } from './strides.js';
export { type Code, wgsl } from './wgsl.js';
export { workgroupReduce, workgroupScan } from './workgroup.js';
