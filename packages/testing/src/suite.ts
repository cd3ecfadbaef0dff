// The format of conformance cases. Every suite that a module of a package's conformance/ exports is run.
import type { Context, DType, Tensor } from '@wgops/core';
import type { AnyOperator, Layout } from '@wgops/core/kernel';

/** What the harness reads of a case. A suite adds fields of its own. */
export interface Case {
  /** Unique within its suite and dtype. */
  readonly name: string;
  /** The heading that the script reports it under. */
  readonly group?: string;
  /** With `layout`, the key that picks the kernels to run it on. */
  readonly dtype: DType;
  readonly layout?: Layout;
  /** Restricts a case that says nothing about the other back ends. */
  readonly backends?: readonly string[];
}

/** One right answer, from a source other than the code under test. */
export interface Expected {
  /** A NaN or an infinity must come back as the same. */
  readonly values: ArrayLike<number>;
  /** The most that ‖result − values‖ / ‖values‖ may be. Without one, the values must be equal. */
  readonly tolerance?: number;
  /** The least norm to divide by, for an answer whose terms cancel to nothing. */
  readonly floor?: number;
  /** Checked if given, and the result is a tensor. */
  readonly shape?: readonly number[];
  readonly dtype?: DType;
}

/** What one run computed, by name. The harness reads the tensors. */
export type Results = Readonly<Record<string, Tensor | ArrayLike<number> | undefined>>;

/** A case with its inputs and answers worked out. Every target and variant shares it. */
export interface Trial {
  readonly expected: Readonly<Record<string, Expected>>;
  /** The harness frees what this returns and what it makes before it first waits. Anything more is a leak, and fails. */
  run(context: Context, variant: string): Results | Promise<Results>;
}

/** The cases of one operator. Each runs on every kernel that the operator has for its key. */
export interface Suite<C extends Case = Case> {
  readonly name: string;
  readonly operator: AnyOperator;
  readonly cases: readonly C[];
  /** Called once for each case. */
  prepare(testCase: C): Trial;
}

/** A case's name in reports and for filters. */
export function titleOf({ group, name, dtype }: Case): string {
  return `${group ? `${group}: ` : ''}${name} (${dtype})`;
}
