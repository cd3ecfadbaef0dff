import type { DType, Tensor } from '@wgops/core';
import { argumentError, checkAxis, checkOptions, DTYPES, kernelPair } from '@wgops/core/internal';
import {
  checkTensor,
  elementLoader,
  type KernelCall,
  loadElements,
  Operator,
  reads,
  storeElements,
  wgsl,
} from '@wgops/core/kernel';
import type { AxisOptions } from '../items.js';
import { compareValues, keyFunction, PRECEDES } from '../sort/keys.js';
import { indexInLine, linesOf } from '../sort/lines.js';
import { defineBestOfLine } from './best-of-line.js';

/** The rank that is left when rank `R` loses an axis, or `number` if that is not known. */
export type LowerRank<R extends number> = R extends 0 | 1 | 2 | 3 | 4 | 5 | 6 ? [0, 0, 1, 2, 3, 4, 5][R] : number;

/** The signature of `argmaxOperator`. */
export type ArgmaxSignature = {
  /** The values. */
  inputs: { x: Tensor };
  /** For each line, the place of its first greatest value. */
  outputs: { out: Tensor };
  /** The axis is counted from the front, and is not empty. */
  attributes: { readonly axis: number };
};

/** The first of a descending sort. */
const findGreatest = /* @__PURE__ */ defineBestOfLine({
  name: 'argmax',
  words: 2,
  rules: {
    declarations: /* @__PURE__ */ wgsl`
      ${PRECEDES}
      fn beats(a: Candidate, b: Candidate) -> bool { return precedes(a, b); }
      fn resultOf(line: u32, best: Candidate) -> u32 { return best.y; }`,
  },
  candidates: (dtype: DType) => ({
    bindings: { x: reads('u32') },
    declarations: wgsl`
      ${elementLoader('x', 'u32')}
      ${keyFunction(dtype)}
      fn candidateAt(line: u32, place: u32, index: u32) -> Candidate { return Candidate(~keyAt(index), place); }`,
  }),
});

function gpu({ context, inputs: { x }, outputs: { out }, attributes: { axis } }: KernelCall<ArgmaxSignature>): void {
  if (out.size > 0) findGreatest(context, x.dtype, { lines: linesOf(x.shape, axis), bindings: { x }, out });
}

function cpu({ inputs: { x }, outputs: { out }, attributes: { axis } }: KernelCall<ArgmaxSignature>): void {
  const lines = linesOf(x.shape, axis);
  const values = loadElements(x);
  const placeOfGreatest = (line: number): number => {
    const valueAt = (place: number): number => values[indexInLine(lines, line, place)];
    let best = 0;
    for (let place = 1; place < lines.length; place++) {
      if (compareValues(valueAt(place), valueAt(best)) > 0) best = place;
    }
    return best;
  };
  storeElements(
    out,
    Int32Array.from({ length: out.size }, (_, line) => placeOfGreatest(line)),
  );
}

/** The operator behind `argmax`. */
export const argmaxOperator: Operator<ArgmaxSignature> = /* @__PURE__ */ new Operator({
  name: 'argmax',
  kernels: /* @__PURE__ */ kernelPair(DTYPES, gpu, cpu),
});

/**
 * The index of the greatest value along an axis, the last by default, which the result lacks. Ties go to the lower
 * index, −0 equals 0, and NaN is greater than all else. Rank 0 counts as shape `[1]`.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([1, 9, 3, 7, 5, 7], [2, 3]);
 * console.log(await argmax(x).read()); // [1, 0]
 * ```
 */
export function argmax<R extends number>(
  x: Tensor<DType, R>,
  options: AxisOptions<'i32'> = {},
): Tensor<'i32', LowerRank<R>> {
  checkTensor('argmax', 'x', x);
  checkOptions('argmax', options, ['axis', 'out']);
  const { context, shape, dtype } = x;
  const { axis: given = -1, out } = options;
  const axis = checkAxis('argmax', given, Math.max(shape.length, 1));
  if (shape[axis] === 0) {
    throw argumentError('INVALID_SHAPE', 'argmax', 'the shape of x', `one whose axis ${axis} is not empty`, shape);
  }
  const outputs = { out: { shape: shape.toSpliced(axis, 1), dtype: 'i32' as const } };
  const call = { dtype, inputs: { x }, outputs, into: { out }, attributes: { axis } };
  return argmaxOperator.run(context, call).out as Tensor<'i32', LowerRank<R>>;
}
