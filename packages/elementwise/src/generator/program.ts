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

/** A tree of maps, one level for each part of a key. A key of one program always has the same number of parts. */
type Level = Map<unknown, unknown>;

/** Remembers a value for each program and key. A program that is collected takes its entries along. */
export class ProgramCache<Value> {
  private readonly roots = new WeakMap<Program, Level>();

  /** This is on the path of every call, where joining the key into a string would cost more than the walk. */
  lookUp(program: Program, key: readonly unknown[], make: () => Value): Value {
    let level = this.roots.get(program) as Level;
    if (!level) {
      level = new Map();
      this.roots.set(program, level);
    }
    for (let at = 0; at < key.length; at++) {
      let next = level.get(key[at]);
      if (next === undefined) {
        next = at + 1 < key.length ? new Map() : make();
        level.set(key[at], next);
      }
      level = next as Level;
    }
    return level as Value;
  }
}
