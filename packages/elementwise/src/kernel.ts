/**
 * The package's operators, for adding a kernel or a back end.
 * @module
 */
export { type AllFiniteSignature, allFiniteOperator } from './all-finite/all-finite.js';
export type { Primitive, Term } from './generator/expression.js';
export { elementwiseOperator } from './generator/operator.js';
export type { Program, ProgramSignature } from './generator/program.js';
export { rotaryOperator } from './rotary/rotary.js';
export type { RotarySignature } from './rotary/signature.js';
