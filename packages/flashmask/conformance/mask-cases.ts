// Cases about what is hidden.
import { masks, prepareMask } from '@wgops/flashmask';
import { type AttentionCase, casesOf, type Scenario } from './case.js';
import { FAMILIES, LENGTH } from './families.js';
import {
  band,
  causal,
  FORMATS,
  type Hiding,
  masked,
  nothing,
  randomRecords,
  records,
  TILE,
  withBlocks,
} from './hiding.js';

const [CAUSAL_END, CAUSAL_INTERVAL, , TWO_INTERVALS] = FORMATS;

const families = Object.entries(FAMILIES).map(([name, pattern]) => ({
  name,
  queryLength: LENGTH,
  hide: masked(pattern),
}));

const formats = FORMATS.flatMap((format) =>
  (['Mask', 'tensor', 'prepared'] as const).map((form, at) => ({
    name: `${format.causal ? 'causal' : 'not causal'}, n = ${format.width}, as ${form}`,
    queryLength: [390, 261, 300][at],
    keyLength: [390, 300, 261][at],
    hide: masked(randomRecords(format), form),
  })),
);

const mixed = [FAMILIES.causalDocument, FAMILIES.globalWindow];

const planes: Scenario[] = [
  ...[TILE - 1, TILE, TILE + 1].map((queryLength) => ({
    name: `two batch items of ${queryLength}`,
    batch: 2,
    queryLength,
    hide: masked(randomRecords(TWO_INTERVALS, [2, 1])),
  })),
  { name: 'one mask for a batch', batch: 3, hide: masked(randomRecords(CAUSAL_INTERVAL)) },
  { name: 'one for each key head', queryHeads: 4, keyHeads: 2, hide: masked(randomRecords(TWO_INTERVALS, [1, 2])) },
  { name: 'one for each query head', queryHeads: 4, keyHeads: 2, hide: masked(randomRecords(TWO_INTERVALS, [1, 4])) },
  {
    name: 'one for each item and query head, as a tensor',
    batch: 2,
    queryHeads: 2,
    keyHeads: 1,
    hide: masked(randomRecords(CAUSAL_END, [2, 2]), 'tensor'),
  },
  {
    name: 'a batch of two families',
    batch: 2,
    queryLength: LENGTH,
    hide: masked({
      mask: masks.batch(mixed.map(({ mask }) => mask)),
      isVisible: (row, key, item) => mixed[item].isVisible(row, key),
    }),
  },
];

const bands: Scenario[] = [
  { name: 'causal, more keys', queryLength: 130, keyLength: 290, hide: causal },
  { name: 'causal, more rows, so that some are empty', queryLength: 290, keyLength: 130, hide: causal },
  { name: 'causal, three rows and two keys', queryLength: 3, keyLength: 2, hide: causal },
  { name: 'a causal window', queryLength: 400, hide: band({ causal: true, windowSize: 100 }) },
  { name: 'a window on both sides', queryLength: 300, hide: band({ windowSize: 9 }) },
  { name: 'a lopsided window, more keys', keyLength: 400, hide: band({ windowSize: [3, 140] }) },
  { name: 'a lopsided window, more rows', queryLength: 300, keyLength: 140, hide: band({ windowSize: [140, 0] }) },
  { name: 'a window of one key', hide: band({ windowSize: 0 }), vanishing: ['dq', 'dk'] },
  { name: 'a window wider than any sequence', hide: band({ windowSize: 2 ** 40 }) },
];

/** Moves the block mask of `hiding` into a prepared mask. */
function prepared(hiding: Hiding): Hiding {
  return (sizes) => {
    const { options, isVisible } = hiding(sizes);
    const mask = masks.causal(sizes.keyLength);
    return {
      isVisible,
      options: (context) => ({ mask: prepareMask(mask, { blockMask: options(context).blockMask }) }),
    };
  };
}

const chequered = (rows: number, keys: number, plane: number): boolean => (rows + keys + plane) % 2 === 0;

const blocks: Scenario[] = [
  { name: 'alone', queryLength: 260, keyLength: 390, hide: withBlocks(nothing, [1, 1], chequered) },
  {
    name: 'with causal, for each item',
    batch: 2,
    queryLength: 260,
    hide: withBlocks(causal, [2, 1], chequered, 'i32'),
  },
  { name: 'with a window', queryLength: 300, hide: withBlocks(band({ windowSize: 140 }), [1, 1], chequered) },
  {
    name: 'for each query head, with a mask for each key head',
    queryHeads: 4,
    keyHeads: 2,
    hide: withBlocks(masked(randomRecords(TWO_INTERVALS, [1, 2])), [1, 4], chequered),
  },
  { name: 'prepared', queryLength: 300, hide: prepared(withBlocks(causal, [1, 1], chequered)) },
  { name: 'hiding everything', hide: withBlocks(nothing, [1, 1], () => false) },
  { name: 'down 71 row tiles', queryLength: 9000, keyLength: 20, hide: withBlocks(nothing, [1, 1], chequered) },
];

/** Key tiles that are in turn hidden, visible, hidden, and partly visible. */
const alternating = records(TWO_INTERVALS, (key, _, { queryLength }) => {
  const hiddenRows = [queryLength, 0, queryLength, key % queryLength][Math.floor(key / TILE) % 4];
  return [0, hiddenRows, 0, 0];
});

const poisonPadding = (value: number, { token }: { token: number }): number => (token < 2 * TILE ? value : Number.NaN);

const tiles: Scenario[] = [
  {
    name: 'row tiles that run masked, skipped, skipped, unmasked',
    queryLength: 4 * TILE,
    keyLength: TILE + 9,
    hide: masked(records(TWO_INTERVALS, (key) => (key < TILE ? [40 + (key % 50), 3 * TILE, 0, 0] : [0, 0, 0, 0]))),
  },
  { name: '72 key tiles that alternate, few rows', queryLength: 5, keyLength: 9100, hide: masked(alternating) },
  {
    name: '72 key tiles that alternate, two row tiles',
    queryLength: 131,
    keyLength: 9100,
    hide: masked(alternating, 'tensor'),
  },
  {
    name: 'hidden tiles full of NaN are never visited',
    queryLength: 3 * TILE,
    hide: masked({
      mask: masks.document([2 * TILE], { totalLength: 3 * TILE }),
      isVisible: (row, key) => row < 2 * TILE && key < 2 * TILE,
    }),
    operands: { q: poisonPadding, k: poisonPadding, v: poisonPadding },
  },
];

export const MASK_CASES: readonly AttentionCase[] = Object.entries({
  families,
  formats,
  planes,
  bands,
  blocks,
  tiles,
}).flatMap(([group, scenarios]) => casesOf(group, ['f32', 'f16'], scenarios));
