// What an operator tells the row engine. Formulas are WGSL on scalars, and know nothing of tiles, threads or packing. A
// row is reduced through *summaries*: partial states that merge associatively, such as the (max, sum) of online softmax
// or Welford's (mean, M2, count).
import type { FloatDType } from '@wgops/core';
import type { Code, ShaderSource, UniformType } from '@wgops/core/kernel';

/** What an array holds: numbers, or short vectors, for which its tensor is f32 with one more axis. */
export type ValueType = FloatDType | 'i32' | 'vec2f' | 'vec4f';

/** A tensor that formulas read, by the name of its value at the current element. */
export type Operand = { readonly type: ValueType } & (
  | { readonly per: 'element' }
  /** Entry `start + column`. `start` is an expression in `row`, a multiple of the rows' length, and 0 by default. */
  | { readonly per: 'column'; readonly start?: string }
  /** Entry `index`, an expression in `row` that is `row` itself by default. */
  | { readonly per: 'row'; readonly index?: string }
  /**
   * Entry `index`, an expression in `row`, `column` and `first`. `first` is the column rounded down to a divisor of
   * `MAX_WIDTH`: an index that may use it in place of `column` takes one load for the whole vector.
   */
  | { readonly per: 'lookup'; readonly index: string }
);

/** The most elements that a thread loads at once: 16 bytes of halves. */
export const MAX_WIDTH = 8;

/** One of the terms that a thread has loaded. */
export interface Term {
  readonly value: string;
  /** The condition under which it lies within the row, if it may not. The first term always does. */
  readonly present?: string;
}

/** How a reduction that squares its terms keeps them in range. See rescaling.ts. */
export interface Rescaling {
  /** About the sum of the squares of the terms, as a formula in their summary `partial`. */
  readonly size: string;
  /** `summary` in a new `unit`, to which its old one has the given `ratio`. */
  readonly converted: string;
}

/** A way to reduce terms to a summary, in pieces of any size. */
export interface Reduction {
  readonly termType: 'f32' | 'vec2f' | 'vec4f';
  readonly summaryType: 'f32' | 'vec2f' | 'vec4f';
  /** The summary of no terms. */
  readonly empty: string;
  /** The body of a function that merges the summaries `a` and `b`, in one unit. If `a` is empty, so is `b`. */
  readonly merge: Code;
  /** The body of a function that summarises a few terms. */
  summarize(terms: readonly Term[]): Code;
  readonly rescaling?: Rescaling;
}

/** A value for each row, as a formula in `total`, the summary of the row. */
export interface Result {
  readonly type: ValueType;
  readonly value: string;
  /** Whether only the outputs need it, so that a call passes no tensor for it. */
  readonly isInternal?: boolean;
}

/** A value for each element, as a formula in the operands, the locals and the results. */
export interface Output {
  readonly type: FloatDType;
  readonly value: string;
}

/** What to reduce along each row, and what to make of it. */
export interface Reduce {
  readonly by: Reduction;
  /** A formula in the operands and the locals. */
  readonly term: string;
  /** Functions for the results. */
  readonly declarations?: Code;
  readonly results: Readonly<Record<string, Result | undefined>>;
}

/** Reduce each row, then compute elements from what came of it. Either half may be missing. */
export interface RowProgram {
  readonly operands: Readonly<Record<string, Operand | undefined>>;
  /** Scalars, which formulas read as `params.name`. */
  readonly uniforms?: Readonly<Record<string, UniformType>>;
  /** Functions for any formula but a result. All have `isNan`, and the `HELPERS` of helpers.ts. */
  readonly declarations?: Code;
  /** Lets formulas call `raiseFault`. */
  readonly fault?: ShaderSource<string, string>['fault'];
  /** `let` statements in the operands and `column`, which the term, the outputs and the column sums share. */
  readonly locals?: Code;
  readonly reduce?: Reduce;
  /** Reduces the last rows first. After a pass that went the usual way, those are the ones still in the cache. */
  readonly isReversed?: boolean;
  readonly outputs?: Readonly<Record<string, Output | undefined>>;
  /** Outputs that are summed over the rows, for one or two tensors. Only for `runIfResident`. */
  readonly columnSums?: Readonly<Record<string, Output | undefined>>;
}

/** The entries of a record that are present. */
export function entriesOf<T>(record: Readonly<Record<string, T | undefined>> = {}): [string, T][] {
  return Object.entries(record).filter((entry): entry is [string, T] => entry[1] !== undefined);
}

/** A record with `map` of each entry that is present. */
export function mapEntries<T, U>(
  record: Readonly<Record<string, T | undefined>> | undefined,
  map: (value: T, name: string, at: number) => U,
): Record<string, U> {
  return Object.fromEntries(entriesOf(record).map(([name, value], at) => [name, map(value, name, at)]));
}
