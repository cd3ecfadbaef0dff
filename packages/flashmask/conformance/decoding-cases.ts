// Cases with far fewer queries than keys, whose keys are split over workgroups.
import type { FloatDType } from '@wgops/core';
import { type AttentionCase, casesOf, type Scenario } from './case.js';
import { band, causal, FORMATS, masked, randomRecords, records } from './hiding.js';

const ALL: readonly FloatDType[] = ['f32', 'f16', 'bf16'];
const sink = [0.5, -2, 3, 1];

const fewRows: Scenario[] = [
  { name: 'one row', queryLength: 1, keyLength: 3000, queryHeads: 4, keyHeads: 2, hide: causal },
  {
    name: 'a few rows, with sinks',
    batch: 2,
    queryLength: 3,
    keyLength: 1500,
    queryHeads: 4,
    keyHeads: 1,
    hide: causal,
    sink,
  },
  {
    name: 'a window that hides most keys',
    queryLength: 4,
    keyLength: 5000,
    hide: band({ causal: true, windowSize: 300 }),
  },
  {
    name: 'a mask for each head',
    queryLength: 6,
    keyLength: 2100,
    queryHeads: 2,
    keyHeads: 1,
    hide: masked(randomRecords(FORMATS[2], [1, 2])),
  },
  { name: 'a row that sees nothing', queryLength: 2, keyLength: 2100, hide: masked(records(FORMATS[0], () => [1])) },
];

/** Too many rows for the decoding kernel, so the variant's own forward is split. The backward never is. */
const manyRows: Scenario = {
  name: 'a chunk of rows',
  queryLength: 11,
  keyLength: 1100,
  queryHeads: 4,
  keyHeads: 1,
  hide: causal,
  sink,
};

/** More splits than the combine's threads take at once. */
const long: Scenario = { name: 'very many keys', queryLength: 1, keyLength: 40_000, only: ['out', 'lse'] };

/** Each number of rows that has a tiling, and rows of every kind: of 8-byte chunks, and not filling a thread row. */
const SIZES: readonly [queryLength: number, headSize: number, valueSize: number, dtype: FloatDType][] = [
  [1, 128, 128, 'f16'],
  [4, 128, 128, 'f16'],
  [4, 128, 128, 'bf16'],
  [2, 64, 64, 'f32'],
  [2, 192, 40, 'bf16'],
  [1, 19, 44, 'f16'],
  [3, 252, 256, 'f32'],
  [1, 576, 512, 'bf16'],
  [9, 576, 512, 'f16'],
  [2, 570, 3, 'f32'],
];

const sizes = SIZES.flatMap(([queryLength, headSize, valueSize, dtype]) => {
  const name = `${4 * queryLength} rows of ${headSize} and ${valueSize}`;
  const shape = { queryLength, keyLength: 555, queryHeads: 8, keyHeads: 2, headSize, valueSize };
  return casesOf('decoding', [dtype], [{ name, ...shape, hide: causal, only: ['out', 'lse'] }]);
});

export const DECODING_CASES: readonly AttentionCase[] = [
  ...casesOf('decoding', ALL, fewRows),
  ...casesOf('decoding', ['f32', 'bf16'], [manyRows]),
  // The terms of dSink cancel here, which magnifies the rounding of an f16 `out`.
  ...casesOf('decoding', ['f16'], [{ ...manyRows, only: ['out', 'lse', 'dq', 'dk', 'dv'] }]),
  ...casesOf('decoding', ['f32'], [long]),
  ...sizes,
];
