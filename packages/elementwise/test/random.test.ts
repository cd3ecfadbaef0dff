// The conformance cases hold every back end to the same draws. These tests are of the draws themselves.
import { vjp } from '@wgops/core';
import { contextForTests } from '@wgops/testing/vitest';
import { expect, test } from 'vitest';
import { dropout, randomNormal, randomUniform } from '../src/index.js';

const context = await contextForTests('cpu');
const SIZE = 200_000;
const meanOf = (values, f) => values.reduce((sum, value, at) => sum + f(value, at), 0) / values.length;

/** Expects the share of `values` that pass to be within four deviations of `chance`. */
function expectShare(values, passes, chance) {
  expect(Math.abs(meanOf(values, passes) - chance)).toBeLessThan(4 * Math.sqrt((chance * (1 - chance)) / SIZE));
}

test('uniform draws are even, and unrelated to their neighbours and to the next seed', async () => {
  const [x, y] = await Promise.all([0, 1].map((seed) => randomUniform(context, [SIZE], { seed }).read()));
  for (const bound of [0.001, 0.25, 0.5, 0.99]) expectShare(x, (value) => value < bound, bound);
  expectShare(x, (value, at) => value < x.at(at - 1), 0.5);
  expectShare(x, (value, at) => value < 0.5 === y[at] < 0.5, 0.5);
});

test('normal draws have the normal quantiles, and the two of a pair are unrelated', async () => {
  const x = await randomNormal(context, [SIZE], { seed: 0, mean: 1, std: 2 }).read();
  for (const [z, chance] of [
    [-3, 0.0013499],
    [-1, 0.1586553],
    [0, 0.5],
    [0.5, 0.6914625],
    [2, 0.9772499],
  ]) {
    expectShare(x, (value) => value < 1 + 2 * z, chance);
  }
  expectShare(x, (value, at) => Math.abs(value - 1) > 2 && Math.abs(x.at(at - 1) - 1) > 2, 0.3173105 ** 2);
});

test.each([
  ['bf16', 0, 1, 1 - 2 ** -8],
  ['bf16', -1.1, -1, -1 - 2 ** -7],
  ['f16', 0.1, 0.101, 1654 * 2 ** -14],
  ['f32', 2 ** 24, 2 ** 24 + 8, 2 ** 24 + 6],
])('rounding to %s takes no draw out of [%d, %d)', async (dtype, low, high, most) => {
  const x = await randomUniform(context, [5000], { seed: 3, low, high, dtype }).read();
  expect(Math.min(...x)).toBeGreaterThanOrEqual(low);
  expect(Math.max(...x)).toBe(most);
});

test('dropout drops its share, unrelated to a tensor drawn from the same seed, and saves nothing', async () => {
  const x = randomUniform(context, [SIZE], { seed: 5, low: 1, high: 2 });
  const before = context.memory().liveBytes;
  const { output } = vjp((each) => dropout(each, { probability: 0.1, seed: 5 }), [x]);
  expect(context.memory().liveBytes - before).toBe(output.byteLength);
  const [given, kept] = [await x.read(), await output.read()];
  expectShare(kept, (value) => value === 0, 0.1);
  expectShare(kept, (value, at) => value === 0 && given[at] < 1.5, 0.05);
});
