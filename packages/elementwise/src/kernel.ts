/**
 * The package's operators, for adding a kernel or a back end.
 * @module
 */
export { adamWOperator } from './adamw/adamw.js';
export type { AdamWSignature } from './adamw/signature.js';
export { type AllFiniteSignature, allFiniteOperator } from './all-finite/all-finite.js';
export type { Primitive, Term } from './generator/expression.js';
export { elementwiseOperator } from './generator/operator.js';
export type { Program, ProgramSignature } from './generator/program.js';
export { type DropoutSignature, dropoutOperator } from './random/dropout.js';
export type { RandomSignature } from './random/fill.js';
export { randomOperator } from './random/random.js';
export { rotaryOperator } from './rotary/rotary.js';
export type { RotarySignature } from './rotary/signature.js';
