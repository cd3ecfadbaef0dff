import { type Shape, type Tensor, vjp } from '@wgops/core';
import { DTYPES, isFloat } from '@wgops/core/internal';
import type { Case, Suite, Trial } from '@wgops/testing';
import { concatOperator } from '../src/concat/concat.js';
import { concat, split } from '../src/index.js';
import { splitOperator } from '../src/split/split.js';
import { offsetsBy } from './geometries.js';
import { randomValues } from './ordering-inputs.js';

interface ConcatCase extends Case {
  /** The shape of the whole, and the lengths along `axis` that it is cut into. */
  readonly shape: Shape;
  readonly axis: number;
  readonly lengths: readonly number[];
}

/** Each piece's shape, and where its elements are in the whole. */
function piecesOf({ shape, axis, lengths }: ConcatCase): { shape: Shape; offsets: number[] }[] {
  const own = axis < 0 ? axis + shape.length : axis;
  return lengths.map((length, at) => {
    const start = lengths.slice(0, at).reduce((sum, earlier) => sum + earlier, 0);
    const piece = shape.with(own, length);
    return { shape: piece, offsets: offsetsBy(shape, piece, (...place) => place.with(own, place[own] + start)) };
  });
}

function prepare(testCase: ConcatCase): Trial {
  const { dtype, shape, axis } = testCase;
  const [whole, dOut] = [0, 1].map((seed) => randomValues(shape, dtype, seed));
  const pieces = piecesOf(testCase);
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

/** The first piece gets no cotangent, which stands for zeros. */
function prepareSplit(testCase: ConcatCase): Trial {
  const { dtype, shape, axis, lengths } = testCase;
  const [x, dx] = [0, 1].map((seed) => randomValues(shape, dtype, seed));
  const pieces = piecesOf(testCase);
  for (const offset of pieces[0].offsets) dx[offset] = 0;
  const cut = (whole: number[]): { shape: Shape; values: number[] }[] =>
    pieces.map(({ shape, offsets }) => ({ shape, values: offsets.map((o) => whole[o]) }));
  return {
    expected: { ...Object.fromEntries(cut(x).entries()), ...(isFloat(dtype) && { dx: { values: dx, shape, dtype } }) },
    run: (context) => {
      const named = (whole: Tensor): Record<string, Tensor> =>
        Object.fromEntries(split(whole, lengths, { axis }).entries());
      const { output, pullback } = vjp(named, [context.tensor(x, shape, dtype)]);
      const cotangents = cut(dx).map(({ values, shape }) => context.tensor(values, shape, dtype));
      return { ...output, dx: pullback(Object.fromEntries([...cotangents.entries()].slice(1)))[0] };
    },
  };
}

const cases: ConcatCase[] = [
  ...DTYPES.flatMap((dtype) => [
    { name: 'wide rows, on the last axis', dtype, shape: [70, 40], axis: -1, lengths: [8, 32] },
    { name: 'odd lengths and an empty one, on a middle axis', dtype, shape: [3, 7, 5], axis: 1, lengths: [1, 0, 4, 2] },
    { name: 'twelve vectors', dtype, shape: [1236], axis: 0, lengths: new Array(12).fill(103) },
    { name: 'empty', dtype, shape: [0, 3], axis: 1, lengths: [1, 2] },
  ]),
  {
    name: 'heads, in more pieces than a launch binds',
    dtype: 'bf16',
    shape: [2, 9, 17, 8],
    axis: 2,
    lengths: [3, 1, 0, 2, 1, 1, 4, 1, 2, 2],
  },
];

export const concatSuite: Suite<ConcatCase> = { name: 'concat', operator: concatOperator, cases, prepare };

export const splitSuite: Suite<ConcatCase> = { name: 'split', operator: splitOperator, cases, prepare: prepareSplit };
