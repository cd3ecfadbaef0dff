import fc from 'fast-check';
import { expect, test } from 'vitest';
import { maskDensity, masks, maskToSvg, maskToText } from '../src/index.js';
import { anyMask, holds, planeOf, range, tableOf } from './arbitraries.js';

test('the density of a cell is its share of visible elements', () => {
  holds(fc.tuple(anyMask, fc.integer({ min: 1, max: 9 })), ([{ mask, sees }, cells]) => {
    const plane = mask.batch * mask.heads - 1;
    const { rows, columns, cellRows, cellKeys, shares } = maskDensity(mask, { cells, ...planeOf(mask, plane) });
    const table = tableOf(mask, sees)[plane];
    const expected = range(rows).flatMap((row) =>
      range(columns).map((column) => {
        const cell = table
          .slice(row * cellRows, (row + 1) * cellRows)
          .flatMap((keys) => keys.slice(column * cellKeys, (column + 1) * cellKeys));
        return cell.filter(Boolean).length / cell.length;
      }),
    );
    expect([...shares]).toEqual(expected);
    expect(Math.max(rows, columns)).toBeLessThanOrEqual(cells);
  });
});

test('text has a cell for each element of a small mask', () => {
  expect(maskToText(masks.causalDocument([2, 1]))).toBe('██· ·\n████·\n· · ██');
});

test('a thin diagonal still shows at a million tokens, in a small file', () => {
  const mask = masks.slidingWindow(2 ** 20, 1);
  expect(maskToText(mask, { cells: 2 })).toBe('░░·\n· ░░');
  expect(maskToSvg(mask).length).toBeLessThan(10_000);
});

test('the SVG outlines the visible elements', () => {
  expect(maskToSvg(masks.causal(2))).toContain('<path fill="#1f5fc1" d="M0 0H1v1H0zM0 1H2v1H0z"/>');
});

test('a title stays text', () => {
  const svg = maskToSvg(masks.causal(2), { title: '</title><b>Q&A\0 😀' });
  expect(svg).toContain('<title>&#60;/title&#62;&#60;b&#62;Q&#38;A\uFFFD 😀</title>');
});
