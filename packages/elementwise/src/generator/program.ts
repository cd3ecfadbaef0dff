import type { DType, Shape, Tensor } from '@wgops/core';
import type { Expression, Kind } from './expression.js';

/** A traced formula, or a derivative of one. It has no dtype: each call gives it its own. */
export interface Program {
  /** The operator that it comes from. */
  readonly name: string;
  /** The name of each input in a call, by position. */
  readonly inputs: readonly string[];
  /** The name of each result. */
  readonly outputs: readonly string[];
  /** What each result is. */
  readonly results: readonly Expression<Kind>[];
  /**
   * Whether a compiler may reassociate and contract its steps, as it may those of this package's own operators.
   * Otherwise each step must be computed and rounded as written.
   */
  readonly fastMath?: boolean;
}

/** The signature of `elementwiseOperator`. */
export interface ProgramSignature {
  /** The program's inputs that are tensors. */
  readonly inputs: Readonly<Record<string, Tensor | undefined>>;
  /** Its results. One that is smaller than `shape` is summed along the axes that it lacks. */
  readonly outputs: Readonly<Record<string, Tensor | undefined>>;
  /** What to compute. */
  readonly attributes: {
    /** The formula. */
    readonly program: Program;
    /** The dtype that the operands share. The arithmetic is f32 unless it is an integer's. */
    readonly dtype: DType;
    /** The positions at which it is evaluated. Every tensor broadcasts to it. */
    readonly shape: Shape;
    /** The values of the inputs that are not tensors, by position. */
    readonly numbers: readonly number[];
  };
}

/** A program's inputs and outputs share no name, and none of them is the user's. */
export function inputNames(count: number): string[] {
  return Array.from({ length: count }, (_, at) => `x${at}`);
}
