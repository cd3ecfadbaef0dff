import fc from 'fast-check';
import { expect, test } from 'vitest';
import { classifyTiles, masks } from '../src/index.js';
import { anyMask, holds, planeOf, range } from './arbitraries.js';

/** The rule, one tile at a time, on any `[planes, keys, 4]` intervals. */
function kindByRule(intervals, keys, r0, r1) {
  const slots = [0, 2].map((slot) => [0, 1].map((side) => keys.map((key) => intervals[4 * key + slot + side])));
  if (slots.some(([starts, ends]) => r0 >= Math.max(...starts) && r1 <= Math.min(...ends))) return 'skipped';
  return slots.some(([starts, ends]) => r0 < Math.max(...ends) && r1 > Math.min(...starts)) ? 'masked' : 'unmasked';
}

const tileSize = fc.integer({ min: 1, max: 7 });

test('kinds and counts follow the rule, and the rule is safe', () => {
  holds(fc.tuple(anyMask, tileSize, tileSize), ([{ mask, sees }, tileRows, tileKeys]) => {
    const tiles = classifyTiles(mask, { tileRows, tileKeys });
    const canonical = mask.canonical();
    const counts = { skipped: 0, masked: 0, unmasked: 0 };
    for (const plane of range(mask.batch * mask.heads)) {
      for (const keyTile of range(Math.ceil(mask.keyLength / tileKeys))) {
        for (const rowTile of range(Math.ceil(mask.queryLength / tileRows))) {
          const rows = range(mask.queryLength).slice(rowTile * tileRows, (rowTile + 1) * tileRows);
          const keys = range(mask.keyLength).slice(keyTile * tileKeys, (keyTile + 1) * tileKeys);
          const kind = kindByRule(canonical.subarray(4 * plane * mask.keyLength), keys, rows[0], rows.at(-1) + 1);
          expect(tiles.kind(rowTile, keyTile, planeOf(mask, plane))).toBe(kind);
          const elements = rows.flatMap((row) => keys.map((key) => sees(row, key, plane)));
          if (kind !== 'masked') expect(elements).not.toContain(kind === 'skipped');
          counts[kind]++;
        }
      }
    }
    expect(tiles.counts).toEqual(counts);
  });
});

test('normalising empty intervals skips the same tiles and masks no more', () => {
  holds(fc.array(fc.nat(12), { minLength: 8, maxLength: 8 }), (records) => {
    const tiles = classifyTiles(masks.fromRowIndices(records, [1, 1, 2, 4], { queryLength: 12 }), { tileRows: 2 });
    for (const tile of range(6)) {
      const asWritten = kindByRule(records, [0, 1], 2 * tile, 2 * tile + 2);
      expect(asWritten === 'masked' ? ['masked', 'unmasked'] : [asWritten]).toContain(tiles.kind(tile, 0));
    }
  });
});

test('an empty interval does not stretch the interval of its neighbour', () => {
  const mask = masks.fromRowIndices([0, 0, 0, 0, 6, 8, 0, 0], [1, 1, 2, 4], { queryLength: 8 });
  const tiles = classifyTiles(mask, { tileRows: 2 });
  expect(range(4).map((tile) => tiles.kind(tile, 0))).toEqual(['unmasked', 'unmasked', 'unmasked', 'masked']);
});

test('counts 2³² tiles without visiting them', () => {
  const side = 2 ** 16;
  const half = (side * (side - 1)) / 2;
  const tiles = classifyTiles(masks.causal(2 ** 20), { tileRows: 16, tileKeys: 16 });
  expect(tiles.counts).toEqual({ skipped: half, masked: side, unmasked: half });
  expect(tiles.skippedShare).toBe(half / side ** 2);
});

test('tiles are 128 × 128 unless stated', () => {
  expect(classifyTiles(masks.causal(257)).counts).toEqual({ skipped: 3, masked: 2, unmasked: 4 });
  expect(() => classifyTiles(masks.causal(4), { tileRows: 0 })).toThrow(/tileRows must be an integer of at least 1/);
});

test('bounds cover real keys only', () => {
  const bounds = classifyTiles(masks.causalDocument([1, 2]), { tileKeys: 2 }).bounds();
  expect([...bounds]).toEqual([1, 3, 0, 3, 0, 3, 0, 1, 3, 3, 0, 0, 0, 0, 2, 2]);
});
