import { masks, prepareMask } from '@wgops/flashmask';
import { classifyTiles } from '@wgops/mask';
import { TILE_KINDS } from '@wgops/mask/kernel';
import { integers } from '@wgops/testing';
import { contextForTests } from '@wgops/testing/vitest';
import { describe, expect, test } from 'vitest';
import { LIST_HEADER, MIXED, otherSide, TILE, WORK_UNIT } from '../src/plan/layout.js';
import { BoundsTree } from '../src/plan/tree.js';

const [cpu, webgpu] = [await contextForTests('cpu'), await contextForTests('webgpu')];

async function planOf(context, mask) {
  const prepared = prepareMask(mask, { context });
  const words = await prepared.plan.tensor.read();
  prepared.dispose();
  return { words, layout: prepared.plan.layout };
}

/** Lengths of 1 to `longest` that add up to `length`. */
function piecesOf(length, longest) {
  let left = length;
  return [...integers(Math.ceil((4 * length) / longest) + 8, 1, 1, longest), length].flatMap((piece) => {
    const taken = Math.min(piece, left);
    left -= taken;
    return taken > 0 ? [taken] : [];
  });
}

const FAMILIES = {
  full: (n) => masks.full(n),
  causal: (n) => masks.causal(n),
  'causal, with fewer queries': (n) => masks.causal(n, { queryLength: n - 700 }),
  slidingWindow: (n) => masks.slidingWindow(n, 1500),
  causalDocument: (n) => masks.causalDocument(piecesOf(n - 900, 3000), { totalLength: n }),
  document: (n) => masks.document(piecesOf(n, n >> 2)),
  sharedQuestion: (n) => masks.sharedQuestion(piecesOf(n >> 2, 900).map((x) => ({ question: 2 * x, answers: [x, x] }))),
  globalWindow: (n) => masks.globalWindow(n, { global: 200, left: 900, right: 300 }),
  causalBlockwise: (n) => masks.causalBlockwise(piecesOf(n, 3000)),
  prefixLmCausal: (n) => masks.prefixLmCausal(n, n >> 2),
  prefixLmDocument: (n) => masks.prefixLmDocument(piecesOf(n, 3000).map((length) => ({ length, prefix: length >> 1 }))),
  qkSparse: (n) => masks.qkSparse(n, [[n >> 3, n >> 2]]),
  'eviction of all but every 64th key': (n) =>
    masks.eviction(Array.from({ length: n }, (_, key) => (key % 64 ? Math.min(key + 500, n) : n))),
};

/** Each tile of keys hides two intervals of its own, so that a list has more runs than slots. */
function scattered(keys, queryLength, planes = 1) {
  const ends = integers(4 * planes * keys, 2, 0, queryLength);
  const records = ends.map((_, at) => ends[at - (at % (4 * TILE)) + (at % 4)]);
  return masks.fromRowIndices(records, [planes, 1, keys, 4], { causal: false, queryLength });
}

/** A side's work, runs and order, from the kind of every single tile. */
function expectedSide(mask, layout, side, batch) {
  const { kind } = classifyTiles(mask);
  const [{ tiles, slots }, across] = [layout[side], layout[otherSide(side)]];
  const plane = { batch };
  const lists = Array.from({ length: tiles }, (_, tile) => {
    const kinds = Array.from({ length: across.tiles }, (_, other) =>
      side === 'query' ? kind(tile, other, plane) : kind(other, tile, plane),
    );
    const rowsOf = (own, other) => (own === 'skipped' ? 0 : Math.min(TILE, across.length - other * TILE));
    const starts = [...kinds.keys()].filter((other) => kinds[other] !== kinds[other - 1]);
    const runs = starts.slice(0, slots).map((other) => (other << 2) | TILE_KINDS[kinds[other]]);
    if (starts.length > slots) runs[slots - 1] |= MIXED;
    while (runs.length < slots) runs.push(across.tiles << 2);
    return { work: kinds.reduce((rows, own, other) => rows + rowsOf(own, other), 0), runs };
  });
  const unitsOf = (tile) => Math.ceil(lists[tile].work / WORK_UNIT);
  return { lists, order: [...lists.keys()].sort((a, b) => unitsOf(b) - unitsOf(a)) };
}

function actualSide({ words, layout }, side, batch) {
  const { tiles, slots, lists, order } = layout[side];
  const slice = (start, length) => [...words.subarray(start, start + length)];
  const listAt = (_, tile) => {
    const start = lists + (batch * tiles + tile) * (LIST_HEADER + slots);
    return { work: words[start], runs: slice(start + LIST_HEADER, slots) };
  };
  return { lists: Array.from({ length: tiles }, listAt), order: slice(order + batch * tiles, tiles) };
}

/** The first word in which the back ends' plans differ, or −1. Sections are padded with words that no one writes. */
function firstDifference(expected, actual) {
  const { batch, heads, query, key } = expected.layout;
  const sections = [query, key].flatMap(({ tiles, slots, lists, order }) => [
    [lists, lists + batch * heads * tiles * (LIST_HEADER + slots)],
    [order, order + batch * heads * tiles],
  ]);
  const isWritten = (at) => sections.some(([start, end]) => start <= at && at < end);
  return expected.words.findIndex((word, at) => word !== actual.words[at] && isWritten(at));
}

describe('a long plan is what tile-by-tile classification gives, on both back ends', () => {
  // WebGPU's tree has one level from 256 tiles on and two from 1,024. Over 2,048, a radix sort orders the lists.
  test.each([
    ...Object.entries(FAMILIES).map(([name, make]) => [name, () => make(270 * TILE + 77)]),
    ['scattered intervals, in two planes', () => scattered(301 * TILE + 5, 259 * TILE + 100, 2)],
    ['documents, under two levels', () => FAMILIES.causalDocument(1045 * TILE + 77)],
    ['2,100 key tiles, in two planes', () => scattered(2100 * TILE + 5, 30 * TILE + 100, 2)],
    ['2,100 row tiles', () => scattered(30 * TILE + 5, 2100 * TILE + 100)],
  ])('%s', async (_, make) => {
    const mask = make();
    const plan = await planOf(cpu, mask);
    for (let batch = 0; batch < mask.batch; batch++) {
      for (const side of ['query', 'key']) {
        expect(actualSide(plan, side, batch)).toEqual(expectedSide(mask, plan.layout, side, batch));
      }
    }
    expect(firstDifference(plan, await planOf(webgpu, mask))).toBe(-1);
  });
});

test.each(Object.entries(FAMILIES))(
  'the ranges in a list of %s grow only with the logarithm of the length',
  (_, make) => {
    const rangesPerList = (tiles) => {
      const { bounds, rowTiles, keyTiles } = classifyTiles(make(tiles * TILE));
      const tree = new BoundsTree(bounds());
      let ranges = 0;
      for (let row = 0; row < rowTiles; row++) {
        for (let key = 0; key < keyTiles; ranges++) key = tree.keyRangeEnd(key, row * TILE, (row + 1) * TILE);
      }
      for (let key = 0; key < keyTiles; key++) {
        for (let row = 0; row < rowTiles; ranges++) row = tree.rowRangeEnd(key, row, rowTiles);
      }
      return ranges / tiles;
    };
    expect(rangesPerList(4096)).toBeLessThan(2 * rangesPerList(256));
  },
);
