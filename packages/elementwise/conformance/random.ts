// The generator itself is held to its published answers in core's tests, and the distributions in random.test.ts.
import { type FloatDType, vjp } from '@wgops/core';
import { randomBits, randomKey } from '@wgops/core/internal';
import { normals, type Results, roundTo, SUM_TOLERANCE, type Suite, type Trial } from '@wgops/testing';
import { dropout, randomNormal, randomUniform } from '../src/index.js';
import { dropoutOperator, randomOperator } from '../src/kernel.js';
import type { OwnCase } from './cases.js';

const SEED = 2 ** 40 + 17;

/** A word for each element, and one more if the last pair is short. */
function wordsOf(stream: Parameters<typeof randomKey>[1], size: number): number[] {
  const key = randomKey(SEED, stream);
  return Array.from({ length: Math.ceil(size / 2) }, (_, pair) => randomBits(key, [0, pair])).flat();
}

const fractionOf = (word: number): number => Math.floor(word / 256) / 2 ** 24;

/** The greatest value below 2. */
const BELOW_TWO = { f32: 2 - 2 ** -23, f16: 2 - 2 ** -10, bf16: 2 - 2 ** -7 };

function uniform(dtype: FloatDType, size: number): Trial {
  const values = wordsOf('uniform', size)
    .slice(0, size)
    .map((word) => Math.min(roundTo(dtype, Math.fround(Math.fround(3 * fractionOf(word)) - 1)), BELOW_TWO[dtype]));
  return {
    expected: { out: { values, shape: [1, size], dtype } },
    run: (context) => ({ out: randomUniform(context, [1, size], { seed: SEED, low: -1, high: 2, dtype }) }),
  };
}

function normal(dtype: FloatDType, size: number): Trial {
  const words = wordsOf('normal', size);
  const values = Array.from({ length: size }, (_, at) => {
    const radius = Math.sqrt(-2 * Math.log1p(-fractionOf(words[at & ~1])));
    return 0.25 + 3 * radius * Math.cos(2 * Math.PI * (words[at | 1] / 2 ** 32 - (at % 2) / 4));
  });
  return {
    expected: { out: { values, tolerance: SUM_TOLERANCE[dtype], shape: [size], dtype } },
    run: (context) => ({ out: randomNormal(context, [size], { seed: SEED, mean: 0.25, std: 3, dtype }) }),
  };
}

/** The elements that are dropped hold NaN, which must not come out. */
function dropped(dtype: FloatDType, size: number, probability: number): Trial {
  const isDropped = wordsOf('dropout', size).map((word) => word < Math.floor(probability * 2 ** 32));
  const [x, dOut] = [0, 1].map((seed) =>
    normals(size, seed, { dtype }).map((value, at) => (isDropped[at] ? Number.NaN : value)),
  );
  const scale = Math.fround(1 / (1 - probability));
  const [out, dx] = [x, dOut].map((given) => ({
    values: given.map((value, at) => (isDropped[at] ? 0 : roundTo(dtype, Math.fround(value * scale)))),
    dtype,
  }));
  return {
    expected: { out, dx, overwritten: out },
    run(context): Results {
      const [input, options] = [context.tensor(x, [size], dtype), { probability, seed: SEED }];
      const { output, pullback } = vjp((each) => dropout(each, options), [input]);
      const [gradient] = pullback(context.tensor(dOut, [size], dtype));
      return { out: output, dx: gradient, overwritten: dropout(input, { ...options, out: input }) };
    },
  };
}

/** Wide vectors of each width, and narrow ones that run past the end. */
const SIZES: readonly (readonly [FloatDType, number])[] = [
  ['f32', 32_772],
  ['bf16', 32_776],
  ['f16', 1001],
  ['f32', 0],
];

export const randomSuite: Suite<OwnCase> = {
  name: 'random',
  operator: randomOperator,
  cases: SIZES.flatMap(([dtype, size]) => [
    { name: `${size} uniform`, dtype, trial: () => uniform(dtype, size) },
    { name: `${size} normal`, dtype, trial: () => normal(dtype, size) },
  ]),
  prepare: ({ trial }) => trial(),
};

export const dropoutSuite: Suite<OwnCase> = {
  name: 'dropout',
  operator: dropoutOperator,
  cases: [
    ...SIZES.map(([dtype, size]) => ({ name: `${size} elements`, dtype, trial: () => dropped(dtype, size, 0.3) })),
    { name: 'a probability of 0', dtype: 'f16', trial: () => dropped('f16', 7, 0) },
  ],
  prepare: ({ trial }) => trial(),
};
