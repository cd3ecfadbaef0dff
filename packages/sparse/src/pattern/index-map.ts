// Index arithmetic, which runs once for a pattern. Each step is written in WGSL and in TypeScript side by side, so that
// an operator on indices is one sequence of such steps, sorts and scans on every back end.

import type { Context, ErrorCode, Tensor } from '@wgops/core';
import { kernelPair } from '@wgops/core/internal';
import {
  type Code,
  defineMap,
  type Elements,
  type Kernel,
  type KernelCall,
  type Layout,
  loadElements,
  raiseFault,
  type Signature,
  scratch,
  storeElements,
} from '@wgops/core/kernel';
import type { Indices } from './pattern.js';

/** What is wrong with some indices. */
export interface IndexError {
  readonly code: ErrorCode;
  readonly detail: string;
}

/** One i32 for each `index` of the output. */
export interface IndexFormula<I extends string, U extends string> {
  readonly inputs: readonly I[];
  /** They are u32. */
  readonly uniforms: readonly U[];
  /** The body of a function of `index`. It reads input `x` with `load_x`. */
  readonly wgsl: Code;
  cpu(
    index: number,
    inputs: Readonly<Record<I, Elements>>,
    params: Readonly<Record<U, number>>,
    raise: (a: number, b: number) => void,
  ): number;
  /** Explains a call of `raise`, or of `raiseFault` in the shader. It gets the arguments as i32, and all the launch's scalars. */
  fault?(a: number, b: number, params: Readonly<Record<string, number>>): IndexError;
}

/** Fills `output`, or else scratch of that length, and returns it. Only a running kernel may call it. */
export type IndexMap<I extends string, U extends string> = (
  context: Context,
  inputs: Readonly<Record<I, Tensor>>,
  uniforms: Readonly<Record<U, number>>,
  output: Indices | number,
) => Indices;

export function defineIndexMap<const I extends string, const U extends string>(
  name: string,
  formula: IndexFormula<I, U>,
): IndexMap<I, U> {
  const { fault } = formula;
  const each = <K extends string, T>(names: readonly K[], make: (name: K) => T): Record<K, T> =>
    Object.fromEntries(names.map((key) => [key, make(key)])) as Record<K, T>;
  const launch = defineMap(name, () => ({
    inputs: each(formula.inputs, () => 'i32' as const),
    output: 'i32',
    uniforms: each(formula.uniforms, () => 'u32' as const),
    element: formula.wgsl,
    fault: fault && ((a, b, uniforms) => fault(a | 0, b | 0, uniforms)),
  }));
  return (context, inputs, uniforms, target) => {
    const output = typeof target === 'number' ? scratch(context, [target], 'i32') : target;
    if (context.backend !== 'cpu') {
      launch(context, undefined, { inputs, output, uniforms });
      return output;
    }
    const elements = each(formula.inputs, (input) => loadElements(inputs[input]));
    const raise = (a: number, b: number): void => {
      const error = fault?.(a, b, uniforms);
      if (error) raiseFault(context, error.code, error.detail);
    };
    storeElements(
      output,
      new Int32Array(output.size).map((_, index) => formula.cpu(index, elements, uniforms, raise)),
    );
    return output;
  };
}

/** The kernels of an operator on indices, whose steps each run on either back end. */
export function indexKernels<S extends Signature>(layout: Layout, run: (call: KernelCall<S>) => void): Kernel<S>[] {
  return kernelPair(['i32'], run, run, { layouts: [layout] });
}

/** What to ask an operator for, to get indices of this shape. */
export function indexSpec(...shape: number[]): { shape: number[]; dtype: 'i32' } {
  return { shape, dtype: 'i32' };
}
