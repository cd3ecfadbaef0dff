// The conformance cases hold every kernel to this one pattern. These tests are of the pattern itself.
import { expect, test } from 'vitest';
import { dropoutOf, isKept, keySalt, querySalt } from '../src/dropout.js';

const SIDE = 512;
const ELEMENTS = SIDE * SIDE;

/** 1 where an element is kept. */
function pattern({ probability = 0.5, seed = 0, batch = 0, head = 0, row = 0, key = 0 } = {}) {
  const dropout = dropoutOf(probability, seed);
  return Uint8Array.from({ length: ELEMENTS }, (_, at) =>
    isKept(dropout, querySalt(dropout, batch, head, row + Math.floor(at / SIDE)), keySalt(dropout, key + (at % SIDE))),
  );
}

const sum = (values) => values.reduce((total, value) => total + value, 0);

/** How many standard deviations `successes` is from the mean of a binomial distribution. */
const deviations = (successes, trials, chance) =>
  (successes - trials * chance) / Math.sqrt(trials * chance * (1 - chance));

test.each([0.001, 0.1, 0.5, 0.9])('a share of %d is dropped', (probability) => {
  expect(Math.abs(deviations(sum(pattern({ probability })), ELEMENTS, 1 - probability))).toBeLessThan(4);
});

test.each([
  { seed: 1 },
  { seed: 2 ** 32 },
  { batch: 1 },
  { head: 1 },
  { row: 1 },
  { key: 1 },
  { row: 1, key: 1 },
  { key: 128 },
])('the pattern at %j is unrelated to that at the origin', (change) => {
  const origin = pattern();
  const agreements = sum(pattern(change).map((kept, at) => kept === origin[at]));
  expect(Math.abs(deviations(agreements, ELEMENTS, 0.5))).toBeLessThan(4);
});

test.each([
  ['rows', (at) => Math.floor(at / SIDE)],
  ['keys', (at) => at % SIDE],
])('the counts along %s vary as independent draws do', (_, lineOf) => {
  const counts = new Array(SIDE).fill(0);
  for (const [at, kept] of pattern().entries()) counts[lineOf(at)] += kept;
  const chiSquared = sum(counts.map((count) => deviations(count, SIDE, 0.5) ** 2));
  expect(Math.abs(chiSquared - SIDE)).toBeLessThan(4 * Math.sqrt(2 * SIDE));
});
