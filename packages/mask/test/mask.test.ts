import { describe, expect, test } from 'vitest';
import { Mask, masks } from '../src/index.js';
import { anyMask, denseOf, holds, planeOf, range, tableOf, thrownBy } from './arbitraries.js';

describe('records', () => {
  test.each([
    {
      causal: true,
      columns: [[3, 3, 3, 6, 6, 6, 6, 6]],
      counts: [1, 2, 3, 1, 2, 3, 0, 0],
      sums: [0, 1, 3, 3, 7, 12, 0, 0],
    },
    {
      causal: true,
      columns: [
        [2, 2, 4, 4, 8, 8, 8, 8],
        [6, 6, 6, 6, 8, 8, 8, 8],
      ],
      counts: [1, 2, 1, 2, 1, 2, 7, 8],
      sums: [0, 1, 2, 5, 4, 9, 21, 28],
    },
    {
      causal: false,
      columns: [
        [3, 3, 3, 8, 8, 8, 8, 8],
        [0, 0, 2, 3, 3, 3, 6, 7],
      ],
      counts: [2, 2, 3, 3, 3, 3, 4, 5],
      sums: [1, 1, 3, 12, 12, 12, 18, 25],
    },
    {
      causal: false,
      columns: [[8, 3, 4, 5, 6, 7, 8, 8], Array(8).fill(8), [0, 0, 0, 1, 1, 1, 1, 1], [0, 0, 0, 2, 3, 4, 5, 6]],
      counts: [8, 3, 4, 4, 4, 4, 4, 3],
      sums: [28, 3, 6, 9, 12, 15, 18, 13],
    },
  ])('known visible keys: causal $causal, n = $columns.length', ({ causal, columns, counts, sums }) => {
    const data = range(8).flatMap((key) => columns.map((column) => column[key]));
    const mask = masks.fromRowIndices(data, [1, 1, 8, columns.length], { causal });
    const seen = range(8).map((row) => range(8).filter((key) => mask.isVisible(row, key)));
    expect(seen.map((keys) => keys.length)).toEqual(counts);
    expect(seen.map((keys) => keys.reduce((a, b) => a + b, 0))).toEqual(sums);
  });

  test('isVisible and countVisible follow the definition of each format', () => {
    holds(anyMask, ({ mask, sees }) => {
      const expected = tableOf(mask, sees);
      expect(denseOf(mask)).toEqual(expected);
      expect(mask.countVisible()).toBe(expected.flat(2).filter(Boolean).length);
    });
  });

  test('visible runs list each visible element once, in order', () => {
    holds(anyMask, ({ mask, sees }) => {
      for (const plane of range(mask.batch * mask.heads)) {
        const listed = [];
        const list = (key, start, end) => listed.push(...range(end - start).map((row) => [start + row, key]));
        mask.forEachVisibleRun(list, planeOf(mask, plane));
        const all = range(mask.keyLength).flatMap((key) => range(mask.queryLength).map((row) => [row, key]));
        expect(listed).toEqual(all.filter(([row, key]) => sees(row, key, plane)));
      }
    });
  });

  test('counts past 2³² and across streaming blocks', () => {
    expect(masks.batch([masks.causal(100_001), masks.full(100_001)]).countVisible()).toBe(100_001 * (50_001 + 100_001));
  });

  test('large and 64-bit values act as the query length', () => {
    expect(masks.fromRowIndices([2 ** 40, 2 ** 32], [1, 1, 2, 1], { causal: true }).countVisible()).toBe(3);
    expect(masks.fromRowIndices(BigInt64Array.of(2n ** 62n, 1n), [1, 1, 2, 1], { causal: true }).countVisible()).toBe(
      2,
    );
  });
});

describe('canonical form', () => {
  test('keeps the slots, clamps, and writes an empty interval as (Sq, 0)', () => {
    const mask = masks.fromRowIndices([1, 9, 2, 2, 3, 1, 0, 1], [1, 1, 4, 2], { causal: true, queryLength: 3 });
    expect([...mask.canonical()]).toEqual([1, 3, 3, 0, 3, 0, 3, 0, 3, 0, 0, 1, 0, 1, 0, 2]);
  });

  test('is a record format of the same mask, and its own canonical form', () => {
    holds(anyMask, ({ mask, sees }) => {
      const shape = [mask.batch, mask.heads, mask.keyLength, 4];
      const again = masks.fromRowIndices(mask.canonical(), shape, { queryLength: mask.queryLength });
      expect(denseOf(again)).toEqual(tableOf(mask, sees));
      expect(again.canonical()).toEqual(mask.canonical());
    });
  });
});

test('nothing that goes in or comes out can change a mask', () => {
  const data = Int32Array.of(2, 2);
  const shape = [1, 1, 2, 1];
  const mask = masks.fromRowIndices(data, shape, { causal: true });
  for (const array of [data, shape, mask.rowIndices(), mask.canonical(), mask.toJSON().rowIndices]) array.fill(0);
  expect(mask.countVisible()).toBe(3);
  expect(mask.shape).toEqual([1, 1, 2, 1]);
  expect(Object.isFrozen(mask) && Object.isFrozen(mask.shape)).toBe(true);
  expect(() => new Mask()).toThrow(/builders/);
});

describe('JSON', () => {
  const text =
    '{"format":"wgops-mask","version":1,"shape":[1,1,4,1],"causal":true,"queryLength":4,"rowIndices":[2,2,4,4]}';

  test('is written in one order, and read past a byte-order mark', () => {
    expect(JSON.stringify(masks.causalDocument([2, 2]))).toBe(text);
    expect(masks.fromJSON(`\uFEFF${text}`).countVisible()).toBe(6);
  });

  test('any mask survives saving', () => {
    holds(anyMask, ({ mask, sees }) => {
      expect(denseOf(masks.fromJSON(JSON.stringify(mask)))).toEqual(tableOf(mask, sees));
    });
  });

  test.each([
    [text.slice(0, 50), /not JSON/],
    ['null', /format must be "wgops-mask"/],
    [text.replace('"version":1', '"version":2'), /version must be 1, got 2/],
    [text.replace('"causal":true,', ''), /causal is missing/],
  ])('refuses %s', (damaged, message) => {
    expect(thrownBy(() => masks.fromJSON(damaged))).toMatchObject({
      code: 'INVALID_FORMAT',
      message: expect.stringMatching(message),
    });
  });
});

test.each([
  ['INVALID_MASK', /2 or 4 when causal is false, got 1/, () => masks.fromRowIndices([1], [1, 1, 1, 1])],
  [
    'INVALID_MASK',
    /1 or 2 when causal is true, got 4/,
    () => masks.fromRowIndices([1, 1, 1, 1], [1, 1, 1, 4], { causal: true }),
  ],
  ['INVALID_MASK', /data\[1\].*got -1/, () => masks.fromRowIndices([1, -1], [1, 1, 1, 2])],
  ['INVALID_MASK', /data\[0\].*got 0.5/, () => masks.fromRowIndices([0.5, 1], [1, 1, 1, 2])],
  ['INVALID_SHAPE', /data.length must be 4/, () => masks.fromRowIndices([1, 1], [1, 1, 2, 2])],
  ['INVALID_SHAPE', /shape must be/, () => masks.fromRowIndices([1, 1], [1, 2])],
  ['INVALID_ARGUMENT', /"casual"/, () => masks.fromRowIndices([1, 1], [1, 1, 1, 2], { casual: true })],
  ['INVALID_ARGUMENT', /row must be an integer from 0 to 3, got 4/, () => masks.causal(4).isVisible(4, 0)],
  ['INVALID_ARGUMENT', /head must be/, () => masks.causal(4).isVisible(0, 0, { head: 1 })],
  ['TOO_LARGE', /limit is 268435456/, () => masks.fromRowIndices([], [4096, 4096, 4096, 2])],
])('%s: %s', (code, message, call) => {
  expect(thrownBy(call)).toMatchObject({ name: 'WgopsError', code, message: expect.stringMatching(message) });
});
