import { type Shape, type Tensor, vjp } from '@wgops/core';
import { DTYPES, isFloat } from '@wgops/core/internal';
import type { Case, Suite, Trial } from '@wgops/testing';
import { concatOperator } from '../src/concat/concat.js';
import { concat } from '../src/index.js';
import { offsetsBy } from './geometries.js';
import { randomValues } from './ordering-inputs.js';

interface ConcatCase extends Case {
  /** The shape of the result, and the lengths along `axis` that it is cut into. */
  readonly shape: Shape;
  readonly axis: number;
  readonly lengths: readonly number[];
}

function prepare({ dtype, shape, axis, lengths }: ConcatCase): Trial {
  const own = axis < 0 ? axis + shape.length : axis;
  const [whole, dOut] = [0, 1].map((seed) => randomValues(shape, dtype, seed));
  const pieces = lengths.map((length, at) => {
    const start = lengths.slice(0, at).reduce((sum, earlier) => sum + earlier, 0);
    const piece = shape.with(own, length);
    return { shape: piece, offsets: offsetsBy(shape, piece, (...place) => place.with(own, place[own] + start)) };
  });
  const gradients = pieces.map(({ shape, offsets }, at) => [`d${at}`, { values: offsets.map((o) => dOut[o]), shape }]);
  return {
    expected: { out: { values: whole, shape, dtype }, ...(isFloat(dtype) && Object.fromEntries(gradients)) },
    run: (context) => {
      const inputs = pieces.map(({ shape, offsets }) =>
        context.tensor(
          offsets.map((at) => whole[at]),
          shape,
          dtype,
        ),
      );
      const { output, pullback } = vjp((...tensors: Tensor[]) => concat(tensors, { axis }), inputs);
      const named = pullback(context.tensor(dOut, shape, dtype)).map((gradient, at) => [`d${at}`, gradient]);
      return { out: output, ...Object.fromEntries(named) };
    },
  };
}

export const concatSuite: Suite<ConcatCase> = {
  name: 'concat',
  operator: concatOperator,
  cases: DTYPES.flatMap((dtype) => [
    { name: 'wide rows, on the last axis', dtype, shape: [70, 40], axis: -1, lengths: [8, 32] },
    { name: 'odd lengths and an empty one, on a middle axis', dtype, shape: [3, 7, 5], axis: 1, lengths: [1, 0, 4, 2] },
    { name: 'twelve vectors', dtype, shape: [1236], axis: 0, lengths: new Array(12).fill(103) },
    { name: 'empty', dtype, shape: [0, 3], axis: 1, lengths: [1, 2] },
  ]),
  prepare,
};
