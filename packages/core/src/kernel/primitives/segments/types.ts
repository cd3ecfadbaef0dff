import type { DType } from '../../../dtype.js';
import type { Tensor } from '../../../tensor.js';
import type { UniformType } from '../../shader.js';
import type { Code } from '../../wgsl.js';

/** Segments given by where they start, as the rows of a CSR matrix are. */
export interface SegmentsByOffsets {
  /** `segments + 1` positions, u32 or i32, that never fall. Positions outside them belong to no segment. */
  readonly offsets: Tensor;
  /** The number of positions: no offset is greater. */
  readonly positions: number;
}

/** Segments given by each position's. There may be far more segments than positions. */
export interface SegmentsByKeys {
  /** The segment of each position, u32 or i32, rising as unsigned numbers. One past the last segment or more is none. */
  readonly keys: Tensor;
  /** The number of segments. */
  readonly segments: number;
}

/**
 * The geometry of a segmented reduction. Its output is `[outer, segments, width]`, and each element of that combines
 * one term for each position in its segment.
 */
export type SegmentLayout = (SegmentsByOffsets | SegmentsByKeys) & {
  /** The length of the output's last axis. */
  readonly width: number;
  /** Every element of it is written, those of empty segments too. Its size gives `outer`; its shape is not read. */
  readonly output: Tensor;
};

/**
 * The WGSL of a segmented reduction. Its functions return a `Value`, which is the output's scalar type for one column,
 * or a vector of it for the four columns from `column` on. `Value(x)` makes either from a scalar.
 */
export interface SegmentSource {
  /** The dtype of each input that `load_x(index)` reads one element of. With `wideInputs`, at most five. */
  readonly inputs: Readonly<Record<string, DType>>;
  /** The dtype of each input that `load_x(index)` reads a `Value` of. The index is `column` plus a multiple of the width. */
  readonly wideInputs?: Readonly<Record<string, DType>>;
  /** The dtype of the output. Floats are combined in f32 and rounded once; integers wrap. */
  readonly output: DType;
  /** `'sum'` by default. The `'max'` of a NaN is NaN, and that of no terms is the least value there is. */
  readonly combine?: 'sum' | 'max';
  /** Scalars, which the code reads as `params.name`, as it may `params.width`, `.segments` and `.positions`. */
  readonly uniforms?: Readonly<Record<string, UniformType>>;
  /** Functions that `term` and `finish` call. */
  readonly declarations?: Code;
  /** The body of a function of `outer`, `segment`, `position` and `column` that returns one term. */
  readonly term: Code;
  /**
   * The body of a function that returns what to store; by default `total`. It has `total`, `outer`, `segment`,
   * `column`, the `index` of the element in the output, and the `count` of its terms.
   */
  readonly finish?: Code;
}

/** The tensors and scalars of one launch of a segmented reduction. */
export type SegmentArguments = SegmentLayout & {
  /** By the names in the source's `inputs` and `wideInputs`. */
  readonly inputs: Readonly<Record<string, Tensor>>;
  /** By the names in the source. */
  readonly uniforms?: Readonly<Record<string, number>>;
  /** Keeps `Value` a scalar at every width, for code that cannot give four columns at once. */
  readonly scalar?: boolean;
  /** No segment has more positions, if that is known. A small number saves the dispatches that serve long segments. */
  readonly longest?: number;
};

/** A `SegmentSource` for the CPU. */
export interface SegmentFormula extends Pick<SegmentSource, 'combine'> {
  /** One term. */
  term(outer: number, segment: number, position: number, column: number): number;
  /** What to store at `index` of the output, given the combination of its `count` terms; by default that `total`. */
  finish?(total: number, index: number, count: number): number;
}
