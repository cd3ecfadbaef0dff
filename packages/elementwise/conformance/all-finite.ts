import type { Context, FloatDType, Tensor } from '@wgops/core';
import { type Case, normals, type Results, type Suite, type Trial } from '@wgops/testing';
import { allFinite } from '../src/index.js';
import { allFiniteOperator } from '../src/kernel.js';

interface FiniteCase extends Case {
  readonly dtype: FloatDType;
}

const DTYPES: readonly FloatDType[] = ['f32', 'f16', 'bf16'];
const LARGEST = { f32: 2 ** 128 - 2 ** 104, f16: 65_504, bf16: 2 ** 128 - 2 ** 120 };
const SIZE = 5001;

/** The first element, both halves of a word, a later workgroup's, and the last, which has half a word to itself. */
const PLACES = [0, 130, 131, 4097, SIZE - 1];
const SPOILERS = [Number.NaN, Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];

function prepare({ dtype }: FiniteCase): Trial {
  const values = normals(SIZE, 0, { dtype }).with(7, LARGEST[dtype]).with(8, -LARGEST[dtype]);
  const spoilt = PLACES.flatMap((place) => SPOILERS.map((spoiler) => values.with(place, spoiler)));
  const others = (context: Context): Tensor<FloatDType>[] =>
    Array.from({ length: 15 }, (_, at) => context.tensor(normals(at, at), [at], DTYPES[at % 3]));
  return {
    expected: {
      finite: { values: [1], shape: [], dtype: 'bool' },
      empty: { values: [1] },
      ...Object.fromEntries(spoilt.map((_, at) => [`spoilt in place ${at}`, { values: [0] }])),
    },
    run(context): Results {
      const rest = others(context);
      const among = (own: Float32Array, at: number): Tensor =>
        allFinite(rest.toSpliced(at, 0, context.tensor(own, [SIZE], dtype)));
      return {
        finite: among(values, 0),
        empty: allFinite([context.zeros([0], dtype)]),
        ...Object.fromEntries(spoilt.map((own, at) => [`spoilt in place ${at}`, among(own, at)])),
      };
    },
  };
}

export const allFiniteSuite: Suite<FiniteCase> = {
  name: 'allFinite',
  operator: allFiniteOperator,
  cases: DTYPES.map((dtype) => ({ name: 'one bad element among sixteen tensors', dtype })),
  prepare,
};
