import type { Context } from '../../context.js';
import type { DType } from '../../dtype.js';
import type { Shape } from '../../shape.js';
import type { Tensor } from '../../tensor.js';
import type { UniformType } from '../shader.js';
import type { Code } from '../wgsl.js';

/** The arithmetic that makes one element of each output from one element of each input, in given dtypes. */
export interface BroadcastSource {
  /** The label of its shaders. */
  readonly name: string;
  /** The dtype of each input. */
  readonly inputs: readonly DType[];
  /** The type of each number that a call passes. They are uniforms, so a new value compiles nothing. */
  readonly numbers?: readonly UniformType[];
  /** The dtype of each output. With the inputs that they do not overwrite, there may be eight. */
  readonly outputs: readonly DType[];
  /** Functions for the code to call, beside those of `FLOAT_FUNCTIONS`. */
  readonly declarations?: Code;
  /** Statements that come before `results`. */
  readonly statements?: Code;
  /** Each output's element as an f32, i32 or u32, from the inputs' `x0`, `x1`, … and the numbers `n0`, `n1`, …. */
  readonly results: readonly string[];
  /** The same on the CPU: sets `results` from `operands`, which are the inputs' elements and then the numbers. */
  cpu(operands: readonly number[], results: number[]): void;
}

/** The tensors and numbers of one launch, in the order of the source. */
export interface BroadcastCall {
  /** The positions at which the arithmetic is done. Every tensor broadcasts to it. */
  readonly shape: Shape;
  /** The tensors to read. */
  readonly inputs: readonly Tensor[];
  /** The values of the numbers. */
  readonly numbers?: readonly number[];
  /**
   * The tensors to write, which may share memory with inputs of their own size and dtype. A lone output may be
   * smaller than `shape`: it then gets the sums along the axes that it lacks, taken before any rounding to a half.
   */
  readonly outputs: readonly Tensor[];
}

/** For kernels: does the work of one call, on a GPU or on the CPU. */
export type Broadcast = (context: Context, call: BroadcastCall) => void;
