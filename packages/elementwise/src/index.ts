/**
 * Elementwise operators, and the generator that they and your own fused ones are made with.
 * @module
 */
export { cast } from '@wgops/core';
export { type AdamWMoments, type AdamWOptions, adamW } from './adamw/adamw.js';
export { allFinite } from './all-finite/all-finite.js';
export { defineElementwise } from './generator/define.js';
export type { Expression, Kind } from './generator/expression.js';
export type {
  Arguments,
  ElementwiseDefinition,
  ElementwiseFunction,
  Expressions,
  Formula,
  Input,
  NumericDType,
  Operands,
  ResultRank,
  Results,
} from './generator/types.js';
export { type GeluOptions, gelu, relu, type SoftplusOptions, silu, softplus, swiglu } from './operators/activations.js';
export { abs, add, div, mul, neg, sub } from './operators/arithmetic.js';
export { equal, greater, greaterEqual, less, lessEqual, notEqual } from './operators/comparisons.js';
export { exp, log, rsqrt, sqrt } from './operators/exponential.js';
export { lerp } from './operators/lerp.js';
export { logicalAnd, logicalNot, logicalOr, logicalXor } from './operators/logical.js';
export { pow } from './operators/pow.js';
export { clamp, maximum, minimum, where } from './operators/selection.js';
export { sigmoid, tanh } from './operators/sigmoids.js';
export type { Binary, Comparison, Logical, Unary } from './operators/signatures.js';
export { cos, sin } from './operators/trigonometric.js';
export { type DropoutOptions, dropout } from './random/dropout.js';
export {
  type RandomNormalOptions,
  type RandomOptions,
  type RandomUniformOptions,
  randomNormal,
  randomUniform,
} from './random/random.js';
export { type RotaryOptions, rotary } from './rotary/rotary.js';
