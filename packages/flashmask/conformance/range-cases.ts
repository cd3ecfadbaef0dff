// Cases about numbers far from 1.
import type { FloatDType } from '@wgops/core';
import { masks } from '@wgops/flashmask';
import { type AttentionCase, casesOf, type Edit, first, type Scenario } from './case.js';
import { causal, masked, nothing, TILE, withBlocks } from './hiding.js';

const ALL: readonly FloatDType[] = ['f32', 'f16', 'bf16'];

function times(factor: number): Edit {
  return (value) => value * factor;
}

// The large factor is in q. In k it would multiply the rounding of dS into dq, in any kernel on tensor cores.
const scores: Scenario[] = [
  {
    name: 'all near −500',
    hide: causal,
    operands: { q: first(() => -2000), k: first(() => 1) },
    scoreSize: 500,
  },
  {
    name: 'rising by 128 a tile',
    queryLength: 400,
    hide: causal,
    operands: { q: first(() => 1024), k: first((token) => token / 256) },
    scoreSize: 400,
  },
  {
    name: 'falling by 128 a tile',
    keyLength: 400,
    operands: { q: first(() => 1024), k: first((token) => -Math.floor(token / 128) / 2) },
  },
  {
    name: 'rising while decoding',
    queryLength: 3,
    keyLength: 2100,
    operands: { q: first(() => 1024), k: first((token) => token / 1024) },
    scoreSize: 525,
    only: ['out', 'lse', 'dv'],
  },
];

/** Vectors that are zero but for their first feature. */
function lone(valueAt: (token: number) => number): Edit {
  return (_, { token, feature }) => (feature === 0 ? valueAt(token) : 0);
}

/** Equal scores below any stand-in for −∞. `dq` is the keys times a sum that cancels, so it is all rounding. */
function abyss(exponent: number): Scenario {
  return {
    name: `all −2^${2 * exponent - 2}`,
    hide: causal,
    operands: { q: lone(() => -(2 ** exponent)), k: lone(() => 2 ** exponent) },
    only: ['out', 'lse', 'dk', 'dv'],
  };
}

function oneKey(exponent: number): Scenario {
  return {
    name: `one key, with a score of 1.1 · 2^${exponent}`,
    queryLength: 3,
    keyLength: 1,
    operands: { q: lone(() => 1.1 * 2 ** (exponent - 10)), k: lone(() => 2 ** 12) },
    vanishing: ['dq', 'dk'],
  };
}

/** 2^26 for every key, in the even rows. The odd rows are ordinary. */
const equalScores = { q: first((token) => (token % 2 ? 0 : 2 ** 14)), k: lone(() => 2 ** 14) };

/** An f32 `lse` has no room for the fraction that the weights depend on. */
const hugeScores: Scenario[] = [
  oneKey(21),
  oneKey(24),
  { name: 'equal scores of 2^26', hide: causal, operands: equalScores, only: ['out', 'lse', 'dk', 'dv'] },
  {
    name: 'equal scores of 2^26, beside a sink as large',
    queryHeads: 2,
    keyHeads: 1,
    hide: causal,
    sink: [2 ** 26, 2 ** 27],
    dLse: 'random',
    operands: equalScores,
    only: ['out', 'lse', 'dk', 'dv', 'dSink'],
  },
  {
    name: 'random scores near 2^26, with a negative scale',
    hide: causal,
    scale: -0.3,
    operands: { q: times(2 ** 13), k: times(2 ** 13) },
    only: ['out', 'lse', 'dv'],
  },
];

const offsetKeys: Edit = (value, { feature }) => (feature === 0 ? value + 50 : value);

/** Real models have keys with one large channel, and values with a common mean. Neither changes the true `dq`. */
const offsets: Scenario[] = [
  { name: '50 in one channel of k', operands: { k: offsetKeys } },
  {
    name: '50 in one channel of k, with grouped heads and dropout',
    ...{ batch: 2, queryHeads: 4, keyHeads: 2, dropout: { dropout: 0.2, seed: 3 } },
    operands: { k: offsetKeys },
  },
  { name: '50 in one channel of k, under a soft cap', softcap: 200, operands: { k: offsetKeys } },
  { name: '50 in one channel of k, under a low soft cap', softcap: 30, operands: { k: offsetKeys } },
  { name: '20 in all of v', operands: { v: (value) => value + 20 } },
  { name: '20 in all of v, of an odd size', valueSize: 13, operands: { v: (value) => value + 20 } },
  { name: '20 in all of v, with split keys', queryLength: 3, keyLength: 1100, operands: { v: (value) => value + 20 } },
];

/** Key 0 has a value of zero and a score that is `gap` above the others', so all that is left of a row is tiny. */
function sinkToken(gap: number, isUniform: boolean): Scenario {
  const sinkOr = (own: Edit, other: Edit): Edit => {
    return (value, at) => (at.token === 0 ? own : other)(value, at);
  };
  const [zero, one] = [(): number => 0, (): number => 1];
  const key = lone(() => gap);
  return {
    name: `a gap of ${gap}${isUniform ? ', where all errors have one sign' : ''}`,
    hide: causal,
    operands: isUniform
      ? { q: first(() => 4), k: sinkOr(key, zero), v: sinkOr(zero, one), dOut: one }
      : { q: first(() => 4), k: sinkOr(key, first(zero)), v: sinkOr(zero, (value) => value) },
    // biome-ignore format: a table
    parts: { queries: [[0, 20], [20, 150]], keys: [[0, 1], [1, 20], [20, 150]] },
  };
}

const sinkTokens: Scenario[] = [12, 16, 18, 20, 22, 24, 26, 28, 40].flatMap((gap) => [
  sinkToken(gap, false),
  sinkToken(gap, true),
]);

function nanAt(token: number): Edit {
  return (value, at) => (at.token === token && at.head === 0 && at.feature === 3 ? Number.NaN : value);
}

/** A NaN reaches all that depends on it. The second head must stay finite. */
const nans = (['q', 'k', 'v', 'dOut'] as const).map(
  (operand): Scenario => ({ name: `in ${operand}`, queryHeads: 2, operands: { [operand]: nanAt(140) } }),
);

function smallCotangent(size: number): Scenario {
  return { name: `dOut near ${size.toExponential()}`, hide: causal, operands: { dOut: times(size) } };
}

/** What an unwritten part of a buffer may hold. */
function hugeIn(isUnused: (tile: number, head: number) => boolean): Edit {
  return (value, { token, head }) => (isUnused(Math.floor(token / TILE), head) ? 1e30 : value);
}

const hugePadding = hugeIn((tile) => tile === 2);
const hugeKeys = hugeIn((tile, head) => tile === 2 * head);

const hugeButSkipped: Scenario[] = [
  {
    name: 'huge values in padding',
    queryLength: 2 * TILE + 9,
    hide: masked({
      mask: masks.document([2 * TILE], { totalLength: 2 * TILE + 9 }),
      isVisible: (row, key) => row < 2 * TILE && key < 2 * TILE,
    }),
    operands: { q: hugePadding, k: hugePadding, v: hugePadding, dOut: hugePadding },
  },
  {
    name: 'huge keys that no head of their group visits',
    batch: 2,
    queryLength: 20,
    keyLength: 3 * TILE,
    queryHeads: 4,
    keyHeads: 2,
    hide: withBlocks(nothing, [2, 4], (_, keys, plane) => keys === [1, 2, 0, 1][plane % 4]),
    operands: { k: hugeKeys, v: hugeKeys },
  },
];

const wideRange: Scenario[] = [
  ...hugeButSkipped,
  smallCotangent(1e-6),
  smallCotangent(1e-20),
  { name: 'v near 1e5', hide: causal, operands: { v: times(1e5) } },
  { name: 'v near 1e5 and dOut near 1e-6', hide: causal, operands: { v: times(1e5), dOut: times(1e-6) } },
  { name: 'q near 1e6 and k near 1e-6', operands: { q: times(1e6), k: times(1e-6) } },
];

const narrowRange: Scenario[] = [
  { ...smallCotangent(1e-4), subnormal: true },
  { ...smallCotangent(1e-6), subnormal: true },
  { ...smallCotangent(1e-6), name: 'dOut near 1e-6, into f32', explicit: 'wide' },
  { name: 'dOut and v near 100, so that their products pass 65,504', operands: { v: times(100), dOut: times(100) } },
];

const zeros = (length: number): number[] => new Array<number>(length).fill(0);

const infiniteSink: Scenario = {
  name: 'a sink of +∞ takes all the weight',
  queryLength: 2,
  sink: [Number.POSITIVE_INFINITY],
  dLse: [1, 2],
  answers: {
    ...Object.fromEntries(['out', 'dq', 'dk', 'dv'].map((result) => [result, zeros(2 * 16)])),
    lse: [Number.POSITIVE_INFINITY, Number.POSITIVE_INFINITY],
    dSink: [3],
  },
};

export const RANGE_CASES: readonly AttentionCase[] = [
  ...casesOf('scores', ALL, [...scores, abyss(15), infiniteSink]),
  ...casesOf('scores', ['f32', 'bf16'], [abyss(55)]),
  ...casesOf('huge scores', ALL, hugeScores),
  ...casesOf(
    'offsets',
    ['bf16'],
    offsets.map((scenario) => ({ ...scenario, hide: causal })),
  ),
  ...casesOf('attention sinks', ['f32', 'bf16'], sinkTokens),
  ...casesOf('NaN', ALL, nans),
  ...casesOf('NaN', ALL, [
    { name: 'in k while decoding', queryLength: 1, keyLength: 2100, queryHeads: 2, operands: { k: nanAt(1000) } },
    { name: 'in a sink', queryHeads: 2, sink: [Number.NaN, 1], only: ['out', 'lse'] },
  ]),
  ...casesOf('range', ['f32', 'bf16'], wideRange),
  ...casesOf('range', ['f16'], narrowRange),
];
