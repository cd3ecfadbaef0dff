// Cases with a soft cap, ALiBi or a bias. Each combination of those costs a set of large shaders, so the cases share a few.
import type { FloatDType } from '@wgops/core';
import { type AttentionCase, casesOf, first, type Scenario } from './case.js';
import { FAMILIES, LENGTH } from './families.js';
import { atPositions, causal, FORMATS, masked, nothing, randomRecords, withBlocks } from './hiding.js';

const ALL: readonly FloatDType[] = ['f32', 'f16', 'bf16'];
const HIDDEN = Number.NEGATIVE_INFINITY;
const documents = { queryLength: LENGTH, hide: masked(FAMILIES.causalDocument) };
const grouped = { batch: 2, queryLength: 70, keyLength: 133, queryHeads: 4, keyHeads: 2 };
const decoding = { batch: 2, queryLength: 2, keyLength: 701, queryHeads: 4, keyHeads: 2, hide: causal };
const slopes = [0.5, 0.125, 0.03, 0];

const softcaps: Scenario[] = [
  { name: 'near the scores, over documents', ...documents, softcap: 2 },
  { name: 'far above the scores', hide: causal, softcap: 1e6 },
  { name: 'below most scores', ...grouped, softcap: 0.5, dLse: 'random' },
  { name: 'with a negative scale', hide: causal, softcap: 3, scale: -0.4 },
  { name: 'while decoding', ...decoding, softcap: 2 },
  {
    name: 'beside a hidden NaN',
    ...documents,
    softcap: 5,
    operands: { k: (value, { token }) => (token >= 390 ? Number.NaN : value) },
  },
];

const alibi: Scenario[] = [
  { name: 'over documents', ...documents, queryHeads: 2, slopes: [0.7, 0.01] },
  { name: 'on both sides, with grouped heads', ...grouped, slopes },
  {
    name: 'a slope for each item',
    ...grouped,
    queryLength: 140,
    hide: causal,
    slopes: [...slopes, 0.2, -0.01, 0.06, 1],
  },
  { name: 'where rows do not see their own keys', queryLength: LENGTH, hide: masked(FAMILIES.qkSparse), slopes: [0.2] },
  {
    name: 'where a block mask hides their own keys',
    queryLength: 200,
    hide: withBlocks(nothing, [1, 1], (row, key) => row !== key),
    slopes: [0.2],
  },
  { name: 'more rows than keys', queryLength: 200, keyLength: 130, slopes: [0.1] },
  { name: 'while decoding', ...decoding, slopes },
];

const scattered = atPositions(
  (row) => 2 ** 25 + row + 100 * Math.floor(row / 50),
  (key) => 2 ** 25 + ((key + 120) % 360),
  90,
);

const atGivenPositions: Scenario = {
  name: 'at given positions, in a window',
  keyLength: 300,
  hide: scattered,
  slopes: [0.05],
};

const BIAS_SHAPES = [1, 2].flatMap((batch) => [1, 4].flatMap((heads) => [1, 70].map((rows) => [batch, heads, rows])));

const biases: Scenario[] = [
  ...BIAS_SHAPES.map(
    (shape): Scenario => ({ name: `of ${shape.join(' × ')}`, ...grouped, hide: causal, bias: { shape } }),
  ),
  {
    name: 'under a mask for each head and a block mask',
    ...{ queryLength: 390, queryHeads: 2, keyHeads: 1 },
    hide: withBlocks(masked(randomRecords(FORMATS[3], [1, 2])), [1, 2], (row, key, head) => (row + key + head) % 3 > 0),
    bias: { shape: [1, 1, 390] },
  },
  {
    name: 'that hides keys, and all of some rows',
    bias: {
      shape: [1, 1, 150],
      values: (value, row, key) => (row % 7 === 0 || (row + key) % 3 === 0 ? HIDDEN : value),
    },
    dLse: 'random',
  },
  {
    name: 'that hides NaNs',
    bias: { shape: [1, 1, 1], values: (value, _row, key) => (key === 40 || key === 41 ? HIDDEN : value) },
    operands: {
      k: (value, { token }) => (token === 40 ? Number.NaN : value),
      v: (value, { token }) => (token === 41 ? Number.NaN : value),
    },
  },
  {
    name: 'that pads on the left with large values',
    bias: { shape: [1, 1, 1], values: (value, _row, key) => (key < 70 ? -3.4e38 : key < 135 ? -1e9 : value) },
  },
  {
    // Beside such a bias no score counts, even in float64, so those rows weigh their keys alike.
    name: "that fills rows with f32's least value",
    bias: { shape: [1, 1, 150], values: (value, row) => (row % 10 === 0 ? -3.4e38 : value) },
    only: ['out', 'dq', 'dk', 'dv', 'dBias'],
  },
  {
    name: 'beside large scores',
    bias: { shape: [1, 1, 150] },
    operands: { q: first(() => 64), k: first(() => 96) },
    scoreSize: 1536,
    only: ['out', 'lse', 'dv', 'dBias'],
  },
  {
    name: 'while decoding',
    ...decoding,
    bias: { shape: [2, 1, 1], values: (value, _row, key) => (key < 300 ? HIDDEN : value) },
  },
  { name: 'with no rows', queryLength: 0, keyLength: 5, bias: { shape: [1, 1, 1] } },
  { name: 'with no keys', queryLength: 5, keyLength: 0, bias: { shape: [1, 1, 5] } },
];

const everything: Scenario = {
  name: 'with sinks, dropout, grouped heads and key lengths',
  ...{ ...grouped, queryLength: 131, keyLength: 171, keyLengths: [171, 90], hide: causal },
  ...{ softcap: 3, slopes, bias: { shape: [1, 4, 131], isNarrow: true } },
  ...{ sink: [0.5, -2, 3, 1], dropout: { dropout: 0.2, seed: 11 }, dLse: 'random' },
};

const sized = { queryLength: 131, keyLength: 141, hide: causal };

export const SCORE_CASES: readonly AttentionCase[] = [
  ...casesOf('soft cap', ALL, softcaps),
  ...casesOf('soft cap', ['bf16'], [{ name: 'at a head size of 256', ...sized, headSize: 256, softcap: 4 }]),
  ...casesOf('ALiBi', ALL, alibi),
  ...casesOf('ALiBi', ['f32', 'f16'], [atGivenPositions]),
  // With positions, these have tilings of their own.
  ...casesOf(
    'ALiBi',
    ['bf16'],
    [64, 128, 192].map((headSize) => ({
      ...{ ...atGivenPositions, name: `at given positions, at a head size of ${headSize}` },
      ...{ headSize, valueSize: Math.min(headSize, 128), backends: ['cpu', 'cuda'] },
      dropout: headSize > 64 ? everything.dropout : undefined,
    })),
  ),
  ...casesOf('bias', ALL, biases),
  ...casesOf('score mods', ALL, [everything]),
  ...casesOf(
    'score mods',
    ['f16'],
    [
      { name: 'at a head size of 128', ...sized, headSize: 128, softcap: 4, slopes: [0.1] },
      { ...everything, name: 'in the explicit backward', explicit: 'narrow' },
    ],
  ),
];
