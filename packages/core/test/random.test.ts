// The conformance cases of `randomUniform` hold the WGSL to the same bits.
import { expect, test } from 'vitest';
import { randomBits, randomKey } from '../src/kernel/random.js';

// biome-ignore format: a table
test.each([
  [[0, 0],                   [0, 0],                   [0x6b200159, 0x99ba4efe]],
  [[0xffffffff, 0xffffffff], [0xffffffff, 0xffffffff], [0x1cb996fc, 0xbb002be7]],
  [[0x13198a2e, 0x03707344], [0x243f6a88, 0x85a308d3], [0xc4923a9c, 0x483df7a0]],
])("key %j and counter %j give Random123's known answer", (key, counter, answer) => {
  expect(randomBits(key, counter)).toEqual(answer);
});

test('both halves of a seed, and the stream, change the key', () => {
  const keys = [0, 1, 2 ** 32, 2 ** 53 - 1].flatMap((seed) => [randomKey(seed, 'uniform'), randomKey(seed, 'dropout')]);
  expect(new Set(keys.flat()).size).toBe(16);
});
