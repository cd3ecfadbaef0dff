import { masks } from '@wgops/mask';
import { expect, test } from 'vitest';
import { planBalance, planToSvg } from '../src/index.js';

const outlinesOf = (svg) =>
  [...svg.matchAll(/<path fill="(hsl[^"]*)" d="([^"]*)"/g)].map(([, fill, outline]) => ({ fill, outline }));

test("a rank's rows and its bar share a colour, and bars are in proportion to loads", () => {
  const svg = planToSvg(planBalance(masks.causalDocument([11, 5]), { ranks: 2, chunkSize: 2, solver: 'contiguous' }));
  const [rows0, rows1, bar0, bar1] = outlinesOf(svg);
  const width = ({ outline }) => Number(/h([\d.]+)/.exec(outline)[1]);
  expect([bar0.fill, bar1.fill]).toEqual([rows0.fill, rows1.fill]);
  expect(bar0.fill).not.toBe(bar1.fill);
  expect(width(bar0) / width(bar1)).toBe(10 / 16);
});

test.each([
  [0, 2],
  [3, 8],
  [2 ** 20, 256],
])('%i tokens on %i ranks draw with finite numbers, in a small file', (length, ranks) => {
  const svg = planToSvg(planBalance(masks.causal(length), { ranks, solver: 'greedy' }));
  expect(svg).not.toMatch(/NaN|Infinity|undefined/);
  expect(svg.length).toBeLessThan(150_000);
});
