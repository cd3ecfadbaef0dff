// Which kernels a call takes. Nearly always one. A result that is summed has its own, and a formula with more tensors
// than a shader can bind is cut, with temporaries between the parts.
import type { DType } from '@wgops/core';
import { scalarType } from '@wgops/core/internal';
import type { Stage } from './compile.js';
import { input, inputsOf, type Node, operandsOf, rewrite, stepsOf } from './expression.js';

/** The storage buffers that every device gives a shader. */
const BINDINGS = 8;

/** A result of the formula, as one call wants it. */
export interface Wanted {
  readonly result: Node;
  readonly dtype: DType;
  readonly isSummed: boolean;
  /** The position of an input that it overwrites, and so shares a binding with. Otherwise -1. */
  readonly overwrites: number;
}

/** A stage, and where its results go: to outputs of the call, by position, or to a temporary that is a new input. */
export interface ScheduledStage extends Stage {
  readonly targets: readonly number[] | { readonly temporary: number };
}

/** The stages of a call, in order. `given` has the dtype of each input that is a tensor. */
export function schedule(
  dtype: DType,
  given: readonly (DType | undefined)[],
  wanted: readonly Wanted[],
): ScheduledStage[] {
  const dtypes = [...given];
  const stages: ScheduledStage[] = [];

  const emit = (results: readonly Node[], outputs: readonly DType[], targets: ScheduledStage['targets']): void => {
    const read = inputsOf(results);
    const tensors = read.flatMap((index) => (dtypes[index] ? [{ index, dtype: dtypes[index] }] : []));
    stages.push({ results, outputs, targets, tensors, numbers: read.filter((index) => !dtypes[index]) });
  };

  /** Computes the part of `result` that reads the most tensors and still fits, and gives what is left to do. */
  const cut = (result: Node): Node => {
    // The tensors that each part reads, for the parts that fit.
    const tensors = new Map<Node, readonly number[]>();
    let [part, most] = [result, 0];
    for (const node of stepsOf([result])) {
      const { term } = node;
      const lists = operandsOf(node).map((operand) => tensors.get(operand));
      const read = term.kind === 'input' && dtypes[term.index] ? [term.index] : [...new Set(lists.flat())];
      if (read.includes(undefined) || read.length >= BINDINGS) continue;
      tensors.set(node, read as number[]);
      if (term.kind === 'call' && read.length >= most) [part, most] = [node, read.length];
    }
    const temporary = dtypes.push(part.kind === 'bool' ? 'bool' : scalarType(dtype)) - 1;
    emit([part], [dtypes[temporary] as DType], { temporary });
    return rewrite([result], (node) => (node === part ? input(part.kind, temporary) : undefined))[0];
  };

  const fits = (results: readonly Node[], targets: readonly number[]): boolean => {
    const read = inputsOf(results);
    const shared = targets.filter((at) => read.includes(wanted[at].overwrites)).length;
    return read.filter((index) => dtypes[index]).length + results.length - shared <= BINDINGS;
  };

  const fit = (whole: readonly Node[], targets: readonly number[]): void => {
    let results = whole;
    while (results.length === 1 && !fits(results, targets)) results = [cut(results[0])];
    if (fits(results, targets)) {
      const outputs = targets.map((at) => wanted[at].dtype);
      emit(results, outputs, targets);
    } else {
      const half = results.length >> 1;
      fit(results.slice(0, half), targets.slice(0, half));
      fit(results.slice(half), targets.slice(half));
    }
  };

  // A custom gradient wraps its formula in a primitive that computes nothing.
  const results = rewrite(
    wanted.map(({ result }) => result),
    ({ term }, operands) => (term.kind === 'call' && !term.primitive.wgsl ? operands[0] : undefined),
  );
  const whole = [...wanted.keys()].filter((at) => !wanted[at].isSummed);
  if (whole.length > 0) {
    fit(
      whole.map((at) => results[at]),
      whole,
    );
  }
  for (const [at, { isSummed }] of wanted.entries()) if (isSummed) fit([results[at]], [at]);
  return stages;
}
