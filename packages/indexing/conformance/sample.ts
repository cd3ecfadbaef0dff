import type { Tensor } from '@wgops/core';
import { FLOAT_DTYPES } from '@wgops/core/kernel';
import type { Case, Results, Suite, Trial } from '@wgops/testing';
import { type SampleOptions, sample } from '../src/index.js';
import { sampleOperator } from '../src/sample/sample.js';
import selections from './selection-fixtures.json' with { type: 'json' };

interface SampleCase extends Case {
  /** Every row has these logits. */
  readonly logits: readonly number[];
  readonly options: Omit<SampleOptions, 'seed'>;
  readonly probabilities: readonly number[];
  readonly rows: number;
}

/** A count must be within this many standard deviations of its mean. So a token of probability 0 is never drawn. */
const DEVIATIONS = 4.5;

function prepare({ dtype, logits, options, probabilities, rows }: SampleCase): Trial {
  const all = Float32Array.from({ length: rows * logits.length }, (_, at) => logits[at % logits.length]);
  const isLikely = (count: number, p: number): boolean =>
    Math.abs(count - rows * p) <= DEVIATIONS * Math.sqrt(rows * p * (1 - p));
  return {
    expected: { isLikely: { values: probabilities.map(() => 1) } },
    async run(context): Promise<Results> {
      const tokens: Tensor = sample(context.tensor(all, [rows, logits.length], dtype as 'f32'), {
        ...options,
        seed: 1,
      });
      const counts = logits.map(() => 0);
      for (const token of await tokens.read()) counts[token]++;
      return { isLikely: counts.map((count, token) => Number(isLikely(count, probabilities[token]))) };
    },
  };
}

const LOGITS = selections.logits.map(Number);

/** Where top-p ends among equal logits, transformers keeps whichever its sort puts first. We keep the lowest tokens. */
function withTiesToLowest(probabilities: readonly number[]): number[] {
  return LOGITS.map((logit, token) => {
    const tied = [...LOGITS.keys()].filter((other) => LOGITS[other] === logit);
    return tied.map((other) => probabilities[other]).sort((a, b) => b - a)[tied.indexOf(token)];
  });
}

/** A row of several chunks, which is `rest` but for some tokens. */
function longRow(rest: number, some: Readonly<Record<number, number>>): number[] {
  return Array.from({ length: 4500 }, (_, token) => some[token] ?? rest);
}

const OWN_CASES: SampleCase[] = [
  {
    name: 'greedy, with a tie',
    dtype: 'bf16',
    logits: longRow(-1, { 7: 1, 300: 2, 4499: 2 }),
    options: { temperature: 0, topP: 0.5 },
    probabilities: longRow(0, { 300: 1 }),
    rows: 3,
  },
  {
    name: 'long rows of -Infinity',
    dtype: 'f32',
    logits: longRow(Number.NEGATIVE_INFINITY, { 5: Math.log(3), 4400: 0 }),
    options: {},
    probabilities: longRow(0, { 5: 0.75, 4400: 0.25 }),
    rows: 100,
  },
  {
    // The weights add up to 2e⁸ + 4498, of which each of the two has 0.285.
    name: 'top-p of long rows, whose tail has much of the mass',
    dtype: 'bf16',
    logits: longRow(0, { 9: 8, 4300: 8 }),
    options: { topP: 0.3 },
    probabilities: longRow(0, { 9: 0.5, 4300: 0.5 }),
    rows: 40,
  },
  {
    name: 'top-p that equal logits reach exactly',
    dtype: 'f32',
    logits: [3, 3, 3, 3],
    options: { topP: 0.5 },
    probabilities: [0.5, 0.5, 0, 0],
    rows: 100,
  },
  {
    name: 'top-p of 0',
    dtype: 'f32',
    logits: [0, 1, 1],
    options: { topP: 0 },
    probabilities: [0, 1, 0],
    rows: 50,
  },
  {
    name: 'huge logits at a low temperature',
    dtype: 'f32',
    logits: [1e30, -3e38, 1e30, 0],
    options: { temperature: 1e-6, topP: 0.9 },
    probabilities: [0.5, 0, 0.5, 0],
    rows: 100,
  },
];

export const sampleSuite: Suite<SampleCase> = {
  name: 'sample',
  operator: sampleOperator,
  cases: [
    ...selections.sample.map(({ options, probabilities }, at) => ({
      name: `transformers' distribution for ${JSON.stringify(options)}`,
      dtype: FLOAT_DTYPES[at % FLOAT_DTYPES.length],
      logits: LOGITS,
      options,
      probabilities: withTiesToLowest(probabilities),
      // A filter takes a workgroup for each row, which a software driver is slow to run.
      rows: options.topK || options.topP ? 600 : 20_000,
    })),
    ...OWN_CASES,
  ],
  prepare,
};
