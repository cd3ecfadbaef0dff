// Cases about sizes and options.
import type { FloatDType } from '@wgops/core';
import { type AttentionCase, casesOf, type Scenario } from './case.js';
import { FAMILIES, LENGTH } from './families.js';
import { atPositions, band, causal, FORMATS, masked, randomRecords } from './hiding.js';

const ALL: readonly FloatDType[] = ['f32', 'f16', 'bf16'];
const documents = { queryLength: LENGTH, hide: masked(FAMILIES.causalDocument) };
const sink = [0.5, -2, 3, 1];

const shapes: Scenario[] = [
  { name: 'grouped heads', batch: 2, queryLength: 70, keyLength: 133, queryHeads: 6, keyHeads: 2, hide: causal },
  { name: 'one key head', queryHeads: 3, keyHeads: 1 },
  {
    name: 'query heads shared out over workgroups',
    queryLength: 1030,
    keyLength: 40,
    queryHeads: 6,
    keyHeads: 2,
    hide: masked(randomRecords(FORMATS[3], [1, 6])),
  },
  { name: 'one key', queryLength: 5, keyLength: 1, vanishing: ['dq', 'dk'] },
  { name: 'a negative scale', scale: -0.3, hide: causal },
  { name: 'a scale of zero', scale: 0, hide: causal },
  { name: 'a scale that makes hidden scores overflow', scale: 1, hide: causal },
  { name: 'no batch', batch: 0, queryHeads: 4, sink },
  { name: 'no rows', queryLength: 0, keyLength: 5, hide: causal },
  { name: 'no keys', queryLength: 5, keyLength: 0 },
  { name: 'no keys, with sinks', queryLength: 5, keyLength: 0, queryHeads: 4, sink, dLse: 'random' },
];

const HEAD_SIZES: readonly [headSize: number, valueSize: number, dtypes: FloatDType[]][] = [
  [32, 28, ['f32']],
  [21, 37, ['f32', 'bf16']],
  [37, 3, ['f16']],
  [64, 64, ['f16']],
  [128, 128, ['f16']],
  [192, 128, ['bf16']],
  [256, 256, ['f32', 'f16']],
  [512, 512, ['f32', 'f16']],
  [263, 400, ['bf16']],
];

const headSizes = HEAD_SIZES.flatMap(([headSize, valueSize, dtypes]) => {
  const name = `${headSize} and ${valueSize}`;
  // Three heads put odd vectors of halves at both even and odd offsets.
  const sizes = { headSize, valueSize, queryLength: 131, keyLength: 141, queryHeads: headSize % 2 ? 3 : 1 };
  return casesOf('head sizes', dtypes, [{ name, ...sizes, hide: band({ windowSize: [200, 100] }) }]);
});

const gradients: Scenario[] = [
  { name: 'sinks, some rows empty', batch: 2, keyLength: 100, queryHeads: 4, keyHeads: 2, hide: causal, sink },
  { name: "sinks in the operands' dtype", queryLength: 40, queryHeads: 4, sink, narrowSink: true },
  { name: 'lse, some rows empty', ...documents, dLse: 'random' },
  { name: 'lse alone', hide: causal, dLse: 'random', operands: { dOut: () => 0 } },
  { name: 'the explicit backward', queryHeads: 4, keyHeads: 2, hide: causal, sink, dLse: 'random', explicit: 'narrow' },
];

const piece = atPositions(
  (row) => 70_000 + row,
  (key) => 300 + key,
);

const dropout: Scenario[] = [
  { name: 'over documents', ...documents, dropout: { dropout: 0.1, seed: 0 } },
  {
    name: 'with grouped heads and sinks',
    batch: 2,
    queryHeads: 4,
    keyHeads: 2,
    sink,
    dLse: 'random',
    dropout: { dropout: 0.5, seed: 2 ** 53 - 1 },
  },
  { name: 'nearly everything', dropout: { dropout: 0.97, seed: 5 } },
  {
    name: 'while decoding',
    queryLength: 2,
    keyLength: 2100,
    queryHeads: 2,
    keyHeads: 1,
    hide: causal,
    dropout: { dropout: 0.3, seed: 6 },
  },
  { name: 'at given positions', keyLength: 133, hide: piece, dropout: { dropout: 0.3, seed: 7 } },
];

export const SHAPE_CASES: readonly AttentionCase[] = [
  ...casesOf('shapes', ALL, shapes),
  ...headSizes,
  ...casesOf('gradients', ALL, gradients),
  ...casesOf('dropout', ['f32', 'f16'], dropout),
];
