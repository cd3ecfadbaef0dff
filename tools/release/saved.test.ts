// Users keep files in these formats, so every release must open them. Add fixtures for a new version; never edit one.
import { readFileSync } from 'node:fs';
import { createContext } from '@wgops/core';
import { planFromJSON } from '@wgops/cp-balance';
import { masks } from '@wgops/mask';
import { SpectralNormalizer } from '@wgops/norm';
import { expect, onTestFinished, test } from 'vitest';

const fixture = (name) => JSON.parse(readFileSync(new URL(`saved/${name}.json`, import.meta.url), 'utf8'));
const range = (length) => Array.from({ length }, (_, index) => index);

/** For each batch item and head, the rows with `#` where they see a key. */
function planesOf(mask) {
  const row = (index, plane) => range(mask.keyLength).map((key) => (mask.isVisible(index, key, plane) ? '#' : '.'));
  const rows = (plane) => range(mask.queryLength).map((index) => row(index, plane).join(''));
  return range(mask.batch).flatMap((batch) => range(mask.heads).map((head) => rows({ batch, head }).join(' ')));
}

test('masks of version 1, in each of the four record formats', () => {
  const saved = fixture('masks-1');
  const opened = saved.map((each) => masks.fromJSON(JSON.stringify(each)));
  expect(opened.map(planesOf)).toEqual([
    ['#... ##.. ..#. ..##'],
    ['##.. .##. ##.#'],
    ['#.. .## .##', '##. ##. ..#'],
    ['.# #. .# #.', '#. #. #. ##'],
  ]);
  expect(JSON.parse(JSON.stringify(opened))).toEqual(saved);
});

test('a plan of version 1', () => {
  const saved = fixture('plan-1');
  const plan = planFromJSON(JSON.stringify(saved), masks.causalDocument([9, 3, 6]));
  const tokensOf = (bucket) => range(18).filter((token) => bucket.includes(Math.floor(token / 4)));
  expect([0, 1].map((rank) => [...plan.positions(rank)])).toEqual(saved.buckets.map(tokensOf));
  expect(JSON.parse(JSON.stringify(plan))).toEqual(saved);
});

test("a spectral normalizer's state of version 1", async () => {
  const saved = fixture('spectral-norm-1');
  const ctx = await createContext({ backend: 'cpu' });
  onTestFinished(() => ctx.dispose());
  const weights = [1, 2, 3, 4, 5, 6, 7, 8];
  const w = ctx.tensor(weights, [2, 4]);
  const normalizer = new SpectralNormalizer(w, { dim: 1 });
  normalizer.restore(saved);
  const sigma = (1 + 2 - 3 + 4) / 2;
  expect([...(await normalizer.apply(w, { training: false }).read())]).toEqual(weights.map((each) => each / sigma));
  expect(JSON.parse(JSON.stringify(await normalizer.save()))).toEqual(saved);
});
