import { createMemo } from '@wgops/core/kernel';
import { expect, test, vi } from 'vitest';

const KEYS = [
  undefined,
  null,
  0,
  '0',
  1,
  true,
  'a',
  [],
  {},
  [[]],
  [{}],
  [0],
  [1, 2],
  [2, 1],
  [[1], 2],
  [1, [2]],
].concat([
  [[1, 2]],
  ['a', 1],
  { a: 1 },
  { b: 1 },
  { a: 1, b: 1 },
  { a: { b: 1 } },
  { a: {}, b: 1 },
  [undefined],
  [null],
]);

test('keys find the same entry if they are equal, and never otherwise, in any order of use', () => {
  const memo = createMemo();
  for (const [at, key] of KEYS.entries()) expect(memo(key, () => at)).toBe(at);
  for (const [at, key] of [...KEYS.entries()].reverse()) expect(memo(structuredClone(key), () => -1)).toBe(at);
  expect(memo({ a: 1, b: undefined, c() {} }, () => -1)).toBe(memo({ a: 1 }, () => -2));
});

test('a key that is changed afterwards does not change its entry', () => {
  const [memo, shape] = [createMemo(), [2, 3]];
  memo(shape, () => 6);
  shape[0] = 4;
  expect([memo(shape, () => 12), memo([2, 3], () => -1)]).toEqual([12, 6]);
});

test('each owner has its own entries', () => {
  const [memo, first, second] = [createMemo(), {}, {}];
  expect([first, second, undefined, first].map((owner, at) => memo('key', () => at, owner))).toEqual([0, 1, 2, 0]);
});

test('it starts afresh when it is full, and remembers no failure', () => {
  const [memo, make] = [createMemo(3), vi.fn(() => 1)];
  for (const key of [1, 2, 3, 1, 4, 4, 1]) memo(key, make);
  expect(make).toHaveBeenCalledTimes(5);
  expect(() => memo(5, () => JSON.parse(''))).toThrow(SyntaxError);
  expect(memo(5, () => 7)).toBe(7);
});
