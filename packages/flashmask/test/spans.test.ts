import { flashmaskForward, masks, prepareMask } from '@wgops/flashmask';
import { normals } from '@wgops/testing';
import { contextForTests } from '@wgops/testing/vitest';
import { describe, expect, test } from 'vitest';
import { FAMILIES } from '../conformance/families.js';
import { FORMATS, randomRecords } from '../conformance/hiding.js';
import { LINE_HEADER, LINE_SPANS, otherSide, STRIP, STRIPS } from '../src/plan/layout.js';

const [cpu, webgpu] = [await contextForTests('cpu'), await contextForTests('webgpu')];
const range = (first, end) => Array.from({ length: Math.max(0, end - first) }, (_, at) => first + at);

async function planOf(context, mask) {
  const prepared = prepareMask(mask, { context });
  const words = await prepared.plan.tensor.read();
  prepared.dispose();
  return { words, layout: prepared.plan.layout };
}

/** For each strip, its span, and the rows of the other side that the predicate shows to it. */
function stripsOf({ words, layout }, side, isVisible) {
  const { length, tiles, lines, slots } = layout[side];
  return range(0, tiles * STRIPS).map((strip) => {
    const at = lines + Math.floor(strip / STRIPS) * (LINE_HEADER + slots) + LINE_SPANS + 2 * (strip % STRIPS);
    const own = range(strip * STRIP, Math.min((strip + 1) * STRIP, length));
    const seen = range(0, layout[otherSide(side)].length).filter((other) =>
      own.some((row) => (side === 'query' ? isVisible(row, other, 0, 0) : isVisible(other, row, 0, 0))),
    );
    return { span: [words[at], words[at + 1]], seen };
  });
}

const random = FORMATS.flatMap((format) =>
  [
    { queryLength: 390, keyLength: 261 },
    { queryLength: 33, keyLength: 400 },
  ].map((sizes) => [JSON.stringify([format, sizes]), randomRecords(format)({ ...sizes, queryHeads: 1 })]),
);

describe.each([...Object.entries(FAMILIES), ...random])('the spans of %s', (name, { mask, isVisible }) => {
  test('are the same on both back ends', async () => {
    const [expected, actual] = [await planOf(cpu, mask), await planOf(webgpu, mask)];
    for (const side of ['query', 'key']) {
      const spansIn = (plan) => stripsOf(plan, side, () => true).map(({ span }) => span);
      expect(spansIn(actual)).toEqual(spansIn(expected));
    }
  });

  test.each(['query', 'key'])('hold all that a %s strip sees', async (side) => {
    const isExact = side === 'key' || ['causal', 'causalDocument', 'document', 'slidingWindow'].includes(name);
    for (const { span, seen } of stripsOf(await planOf(cpu, mask), side, isVisible)) {
      expect(seen.filter((row) => row < span[0] || row >= span[1])).toEqual([]);
      if (isExact && seen.length > 0) expect(span).toEqual([seen[0], seen.at(-1) + 1]);
    }
  });
});

test.each(['matrix', 'portable'])('%s takes no step outside a span', async (variant) => {
  const shape = [1, 128, 1, 16];
  const values = normals(128 * 16, 0);
  const clean = webgpu.tensor(values, shape, 'f16');
  const poisoned = webgpu.tensor(
    values.map((value, at) => (at < 64 * 16 ? value : Number.NaN)),
    shape,
    'f16',
  );
  const mask = masks.document([40], { totalLength: 128 });
  const attend = (v) => flashmaskForward(clean, clean, v, { mask, variant }).out.read();
  expect(await attend(poisoned)).toEqual(await attend(clean));
});
