// The conformance cases are only as good as the reference that judges them.
import { classifyTiles } from '@wgops/flashmask';
import { normals, relativeError } from '@wgops/testing';
import { describe, expect, test } from 'vitest';
import { problemOf } from '../conformance/case.js';
import { causal, FORMATS, randomRecords } from '../conformance/hiding.js';
import { KNOWN_ANSWERS } from '../conformance/known-answers.js';
import { MASK_CASES } from '../conformance/mask-cases.js';
import {
  denseAttention,
  keyIndex,
  lseIndex,
  pickVectors,
  queryIndex,
  sampleKeys,
  sampleRows,
} from '../conformance/reference.js';

test.each(KNOWN_ANSWERS.filter(({ dtype }) => dtype === 'f32'))('it gives the answers of $group: $name', (testCase) => {
  const solution = denseAttention(problemOf(testCase));
  // The answers are written to nine digits, or to six places.
  const precision = testCase.group === 'PyTorch' ? 1e-8 : 1e-6;
  for (const [name, answer] of Object.entries(testCase.answers)) {
    expect(relativeError(solution[name], answer, 1), name).toBeLessThan(precision);
  }
});

describe('with every option at once', () => {
  const problem = problemOf({
    ...{ dtype: 'f32', batch: 2, queryLength: 9, keyLength: 7, queryHeads: 4, keyHeads: 2, headSize: 5, valueSize: 3 },
    ...{ hide: causal, scale: 0.7, sink: [0.5, -1, 2, 0], dLse: 'random', dropout: { dropout: 0.3, seed: 1 } },
    ...{ softcap: 1.5, slopes: [0.3, 0, 0.1, 1], bias: { shape: [1, 4, 1] }, keyLengths: [7, 4] },
  });
  const solution = denseAttention(problem);
  const dot = (a, b) => a.reduce((sum, value, at) => sum + value * b[at], 0);

  test.each([
    ['q', 'dq'],
    ['k', 'dk'],
    ['v', 'dv'],
    ['sink', 'dSink'],
    ['bias', 'dBias'],
  ])('the gradient of %s matches central differences', (input, gradient) => {
    const direction = normals(problem[input].length, 9);
    const lossAt = (step) => {
      const moved = Float64Array.from(problem[input], (value, at) => value + step * direction[at]);
      const { out, lse } = denseAttention({ ...problem, [input]: moved });
      return dot(out, problem.dOut) + dot(lse, problem.dLse);
    };
    expect((lossAt(1e-5) - lossAt(-1e-5)) / 2e-5).toBeCloseTo(dot(solution[gradient], direction), 6);
  });

  test('samples equal the dense results at their places', () => {
    const places = [
      { batch: 1, head: 1, token: 6 },
      { batch: 0, head: 1, token: 0 },
      { batch: 1, head: 0, token: 3 },
    ];
    const pick = (name, index, size) =>
      pickVectors(
        solution[name],
        places.map((place) => index(problem, place)),
        size,
      );
    const expectations = [
      [
        sampleRows(problem, places),
        { out: pick('out', queryIndex, 3), lse: pick('lse', lseIndex, 1), dq: pick('dq', queryIndex, 5) },
      ],
      ...[undefined, solution].map((forward) => [
        sampleKeys(problem, places, forward),
        { dk: pick('dk', keyIndex, 5), dv: pick('dv', keyIndex, 3) },
      ]),
    ];
    for (const [samples, dense] of expectations) {
      for (const name of Object.keys(dense))
        expect(relativeError(samples[name], dense[name]), name).toBeLessThan(1e-14);
    }
  });
});

describe('the cases have the tiles that they are meant to', () => {
  const tilesOf = (pattern) =>
    classifyTiles(problemOf(MASK_CASES.find(({ name }) => pattern.test(name))).options().mask);

  test.each(FORMATS)('random records of format %j have all three kinds', (format) => {
    const { mask } = randomRecords(format)({ queryLength: 390, keyLength: 390 });
    expect(Math.min(...Object.values(classifyTiles(mask).counts))).toBeGreaterThan(0);
  });

  test('masked, skipped, skipped, unmasked', () => {
    const tiles = tilesOf(/^row tiles that run/);
    expect([0, 1, 2, 3].map((row) => tiles.kind(row, 0))).toEqual(['masked', 'skipped', 'skipped', 'unmasked']);
  });

  test('more than 64 alternations', () => {
    const tiles = tilesOf(/alternate, few rows/);
    const skipped = Array.from({ length: tiles.keyTiles }, (_, key) => tiles.kind(0, key) === 'skipped');
    expect(skipped).toEqual(Array.from({ length: 72 }, (_, key) => key % 2 === 0));
  });
});
