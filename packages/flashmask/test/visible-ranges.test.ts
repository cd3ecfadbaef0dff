import { prepareMask } from '@wgops/flashmask';
import { contextForTests } from '@wgops/testing/vitest';
import { describe, expect, test } from 'vitest';
import { FAMILIES } from '../conformance/families.js';
import { FORMATS, randomRecords } from '../conformance/hiding.js';
import { LIST_HEADER, LIST_RANGES, otherSide, SUBTILE, SUBTILES } from '../src/plan/layout.js';

const [cpu, webgpu] = [await contextForTests('cpu'), await contextForTests('webgpu')];
const range = (first, end) => Array.from({ length: Math.max(0, end - first) }, (_, at) => first + at);

async function planOf(context, mask) {
  const prepared = prepareMask(mask, { context });
  const words = await prepared.plan.tensor.read();
  prepared.dispose();
  return { words, layout: prepared.plan.layout };
}

/** For each sub-tile, its visible range, and the rows of the other side that the predicate shows to it. */
function subtilesOf({ words, layout }, side, isVisible) {
  const { length, tiles, lists, slots } = layout[side];
  return range(0, tiles * SUBTILES).map((subtile) => {
    const at = lists + Math.floor(subtile / SUBTILES) * (LIST_HEADER + slots) + LIST_RANGES + 2 * (subtile % SUBTILES);
    const own = range(subtile * SUBTILE, Math.min((subtile + 1) * SUBTILE, length));
    const seen = range(0, layout[otherSide(side)].length).filter((other) =>
      own.some((row) => (side === 'query' ? isVisible(row, other, 0, 0) : isVisible(other, row, 0, 0))),
    );
    return { visible: [words[at], words[at + 1]], seen };
  });
}

const random = FORMATS.flatMap((format) =>
  [
    { queryLength: 390, keyLength: 261 },
    { queryLength: 33, keyLength: 400 },
  ].map((sizes) => [JSON.stringify([format, sizes]), randomRecords(format)({ ...sizes, queryHeads: 1 })]),
);

describe.each([...Object.entries(FAMILIES), ...random])('the visible ranges of %s', (name, { mask, isVisible }) => {
  test('are the same on both back ends', async () => {
    const [expected, actual] = [await planOf(cpu, mask), await planOf(webgpu, mask)];
    for (const side of ['query', 'key']) {
      const rangesIn = (plan) => subtilesOf(plan, side, () => true).map(({ visible }) => visible);
      expect(rangesIn(actual)).toEqual(rangesIn(expected));
    }
  });

  test.each(['query', 'key'])('hold all that a %s sub-tile sees', async (side) => {
    const isExact = side === 'key' || ['causal', 'causalDocument', 'document', 'slidingWindow'].includes(name);
    for (const { visible, seen } of subtilesOf(await planOf(cpu, mask), side, isVisible)) {
      expect(seen.filter((row) => row < visible[0] || row >= visible[1])).toEqual([]);
      if (isExact && seen.length > 0) expect(visible).toEqual([seen[0], seen.at(-1) + 1]);
    }
  });
});
