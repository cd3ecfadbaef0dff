/**
 * Contexts, tensors and autodiff: what an application needs beside an operator package.
 * @module
 */
export { checkpoint, checkpointAsync } from './autodiff/checkpoint.js';
export {
  type CustomGradient,
  type CustomGradientAsync,
  customGradient,
  customGradientAsync,
  type ForwardResult,
} from './autodiff/custom-gradient.js';
export { grad, valueAndGrad, valueAndGradAsync } from './autodiff/grad.js';
export type { Cotangent, Gradient, Objective, Pullback, ValueAndGrad, VjpResult } from './autodiff/types.js';
export { vjp, vjpAsync } from './autodiff/vjp.js';
export type { Context, MemoryUsage } from './context.js';
export { type ContextOptions, createContext } from './create-context.js';
export type { ArrayOf, BitsOf, DType, FloatDType } from './dtype.js';
export type { TensorData } from './encoding.js';
export { type ErrorCode, WgopsError } from './errors.js';
export { add } from './ops/add/add.js';
export { cast } from './ops/cast/cast.js';
export { sumTo } from './ops/sum-to/sum-to.js';
export { reshape, stopGradient } from './ops/views.js';
export type { Scope } from './scope.js';
export type { BroadcastRank, Shape } from './shape.js';
export { type OutOptions, Tensor } from './tensor.js';
export { mapTensors, type TensorIn, type TreeOf, tensorsOf } from './tree.js';
