import { add, cast, grad, mapTensors, sumTo, tensorsOf } from '@wgops/core';
import { expect, test } from 'vitest';
import { contextForTests, wgopsError } from '../../../tools/conformance/vitest.js';

const ctx = await contextForTests('cpu');
const [a, b, c] = [1, 2, 3].map((length) => ctx.zeros([length]));
const model = { name: 'model', layers: [{ a, b }, { c }], bias: undefined };

test("a tree's tensors and its gradient's are listed in one order", () => {
  const gradients = grad(({ layers }) => add(sumTo(layers[1].c, []), sumTo(layers[0].a, [])))(model);
  expect(tensorsOf(model).map(({ size }) => size)).toEqual([1, 2, 3]);
  expect(tensorsOf(gradients).map(({ size }) => size)).toEqual([1, 2, 3]);
});

test('mapTensors keeps the form and the other leaves, and counts as tensorsOf does', () => {
  const seen = [];
  const halves = mapTensors(model, (x, index) => {
    seen[index] = x.size;
    return cast(x, 'f16');
  });
  expect(seen).toEqual([1, 2, 3]);
  expect(JSON.stringify(halves, (_, leaf) => (leaf?.dtype ? `${leaf}` : leaf))).toBe(
    '{"name":"model","layers":[{"a":"f16[1]","b":"f16[2]"},{"c":"f16[3]"}]}',
  );
  expect(() => mapTensors(model, 'f16')).toThrow(wgopsError('INVALID_ARGUMENT', /replace must be a function/));
});

test('a tree that holds itself is refused by name', () => {
  const tree = { children: [] };
  tree.children.push(tree);
  expect(() => tensorsOf(tree)).toThrow(wgopsError('INVALID_ARGUMENT', /holds itself/));
  expect(() => mapTensors(tree, (x) => x)).toThrow(wgopsError('INVALID_ARGUMENT', /holds itself/));
});
