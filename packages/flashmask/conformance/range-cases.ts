// Cases about numbers far from 1.
import type { FloatDType } from '@wgops/core';
import { masks } from '@wgops/flashmask';
import { type AttentionCase, casesOf, type Edit, type Scenario } from './case.js';
import { causal, masked, nothing, TILE, withBlocks } from './hiding.js';

const ALL: readonly FloatDType[] = ['f32', 'f16', 'bf16'];

/** Sets the first feature of each vector. At the default sizes, a score gains a quarter of the two features' product. */
function first(valueAt: (token: number) => number): Edit {
  return (value, { token, feature }) => (feature === 0 ? valueAt(token) : value);
}

function times(factor: number): Edit {
  return (value) => value * factor;
}

// The large factor is in q. In k it would multiply the rounding of `out` into dq, in any kernel.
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

/** Equal scores below any stand-in for −∞. An f32 `lse` has no room left for the count, which gradients would need. */
function abyss(exponent: number): Scenario {
  const only =
    (size: number): Edit =>
    (_, { feature }) =>
      feature === 0 ? size : 0;
  return {
    name: `all −2^${2 * exponent - 2}`,
    hide: causal,
    operands: { q: only(-(2 ** exponent)), k: only(2 ** exponent) },
    only: ['out', 'lse'],
  };
}

function nanAt(token: number): Edit {
  return (value, at) => (at.token === token && at.head === 0 && at.feature === 3 ? Number.NaN : value);
}

/** Nothing is hidden, since a kernel may multiply a hidden NaN by zero. The second head must stay finite. */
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
  ...casesOf('NaN', ALL, nans),
  ...casesOf('NaN', ALL, [
    { name: 'in k while decoding', queryLength: 1, keyLength: 2100, queryHeads: 2, operands: { k: nanAt(1000) } },
    { name: 'in a sink', queryHeads: 2, sink: [Number.NaN, 1], only: ['out', 'lse'] },
  ]),
  ...casesOf('range', ['f32', 'bf16'], wideRange),
  ...casesOf('range', ['f16'], narrowRange),
];
