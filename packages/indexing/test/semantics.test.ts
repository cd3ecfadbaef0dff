import { vjp } from '@wgops/core';
import { integers, normals, valuesOf } from '@wgops/testing';
import { contextForTests } from '@wgops/testing/vitest';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import {
  concat,
  embedding,
  gather,
  indexAdd,
  indexGet,
  indexPut,
  maskedFill,
  nonzero,
  prepareIds,
  scatterAdd,
  slice,
  takeAlongAxis,
} from '../src/index.js';
import { toolsFor } from './support.js';

const contexts = await Promise.all(['cpu', 'default-limits'].map(contextForTests));

describe.each(contexts)('on $backend', (ctx) => {
  const { run, floats, ids } = toolsFor(ctx);
  const read = (work) => valuesOf(run(work));

  /** The result of `f`, and its gradients. */
  function differentiate(f, inputs, cotangent) {
    const { output, pullback } = run(() => vjp(f, inputs));
    return Promise.all([output, ...run(() => pullback(cotangent))].map(valuesOf));
  }

  test('index arrays take their place if they are adjacent, and go first if not', () => {
    const [x, i, j] = [floats(normals(1680, 0), [5, 6, 7, 8]), ids([0, 1, 2]), ids([0, 1], [2, 1])];
    const shapeOf = (...index) => run(() => indexGet(x, index)).shape;
    expect(shapeOf(slice(), j, i)).toEqual([5, 2, 3, 8]);
    expect(shapeOf(slice(), j, slice(), i)).toEqual([2, 3, 5, 7]);
    expect(shapeOf(0, slice(), i)).toEqual([3, 6, 8]);
    expect(shapeOf(slice(), i, null, i)).toEqual([3, 5, 1, 8]);
  });

  // biome-ignore format: a table
  test.each([
    [false, [4, 3, 0], [0, 0, 30],   [0, 0, 20, 10]],
    [true,  [4, 6, 0], [10, 20, 30], [20, 20, 20, 10]],
  ])('duplicates are found after wrapping, with accumulate %s', async (accumulate, ...expected) => {
    const index = [ids([1, 1, -2, 0])];
    const put = (x, values) => indexPut(x, index, values, { accumulate });
    expect(await differentiate(put, [floats([0, 0, 0]), floats([1, 2, 3, 4])], floats([10, 20, 30]))).toEqual(expected);
  });

  test('4,096 f16 ones sum to 4,096, and x is added before the one rounding', async () => {
    expect(await read(() => indexAdd(floats([0], [1], 'f16'), ids(new Array(4096).fill(0)), 1))).toEqual([4096]);
    // By itself the sum, 2049, would round to 2048.
    expect(await read(() => indexAdd(floats([1], [1], 'f16'), ids(new Array(2049).fill(0)), 1))).toEqual([2050]);
  });

  test('a NaN or an infinity reaches only its own row, and untouched elements keep their bits', async () => {
    const values = floats([1, Number.NaN, Number.POSITIVE_INFINITY, 2, 3]);
    const sums = await read(() => indexAdd(floats([-0, 0, 0, 0]), ids([1, 1, 2, 2, 3]), values));
    expect(sums).toEqual([-0, Number.NaN, Number.POSITIVE_INFINITY, 3]);
  });

  test('the named functions are their index expressions', async () => {
    const x = floats([1, 2, 3, 4, 5, 6], [2, 3]);
    const values = floats([10, 20, 30, 40], [2, 2]);
    expect(await read(() => gather(x, ids([-1])))).toEqual([4, 5, 6]);
    expect(await read(() => gather(x, ids([2, 0]), { axis: -1 }))).toEqual([3, 1, 6, 4]);
    expect(await read(() => takeAlongAxis(x, ids([2, 0], [2, 1])))).toEqual([3, 4]);
    expect(await read(() => indexAdd(x, ids([2, 2]), values, { axis: 1 }))).toEqual([1, 2, 33, 4, 5, 76]);
    expect(await read(() => scatterAdd(x, ids([0, 0, 2, 1], [2, 2]), values))).toEqual([31, 2, 3, 4, 45, 36]);
    expect(run(() => embedding(x, ids([0, 1, 1, 0], [4, 1]))).shape).toEqual([4, 1, 3]);
  });

  test('a number or a boolean is put in the dtype of x', async () => {
    const at = [ids([2, 0])];
    expect(await read(() => indexPut(floats([1, 2, 3]), at, 0))).toEqual([0, 2, 0]);
    expect(await read(() => indexPut(floats([1, 2, 3]), at, -0))).toEqual([-0, 2, -0]);
    expect(await read(() => indexPut(ids([1, 2, 3]), at, 2 ** 31 - 1))).toEqual([2 ** 31 - 1, 2, 2 ** 31 - 1]);
    expect(await read(() => indexPut(ctx.zeros([3], 'bool'), at, true))).toEqual([1, 0, 1]);
  });

  test('the result of nonzero selects by a mask that was computed on the device', async () => {
    const mask = run(() => indexPut(ctx.zeros([2, 2], 'bool'), [ids([1, 0]), ids([0, 1])], true));
    const coordinates = await nonzero(mask);
    expect(await read(() => indexGet(floats([1, 2, 3, 4], [2, 2]), coordinates))).toEqual([2, 3]);
    for (const tensor of coordinates) tensor.dispose();
  });

  test.each([
    ['ids', (own) => own],
    ['prepared ids', (own) => run(() => prepareIds(own, 3))],
  ])('the padding row is read, and gets no gradient, with %s', async (_, wrap) => {
    const tokens = wrap(ids([2, 0, 2, 0]));
    const lookUp = (table) => embedding(table, tokens, { paddingId: -1 });
    expect(await differentiate(lookUp, [floats([1, 2, 3], [3, 1])], floats([Number.NaN, 10, 20, 30], [4, 1]))).toEqual([
      [3, 1, 3, 1],
      [40, 0, 0],
    ]);
  });

  test('a lone padding id gets no gradient either', async () => {
    const token = ids([1]);
    const lookUp = (table) => embedding(table, token, { paddingId: 1 });
    expect(await differentiate(lookUp, [floats([1, 2], [2, 1])], floats([5], [1, 1]))).toEqual([[2], [0, 0]]);
  });

  test('prepared ids outlive their source, serve any tensor with that axis, and mix with other items', async () => {
    const source = ids([2, -3, 2]);
    const prepared = run(() => prepareIds(source, 3));
    source.dispose();
    const x = floats([1, 2, 3, 4, 5, 6], [2, 3]);
    expect(await read(() => indexAdd(floats([0, 0, 0]), prepared, floats([1, 2, 4])))).toEqual([2, 0, 5]);
    expect(await read(() => indexPut(x, [1, prepared], floats([7, 8, 9])))).toEqual([1, 2, 3, 8, 5, 9]);
    expect(await read(() => indexGet(x, [ids([0, 1, 1]), prepared]))).toEqual([3, 4, 6]);
  });

  test('several arrays are prepared as one item', async () => {
    const prepared = run(() => prepareIds([ids([1, -1], [2, 1]), ids([0, 2])], [2, 3]));
    const x = floats([1, 2, 3, 4, 5, 6], [2, 3]);
    expect(await differentiate((own) => indexGet(own, [prepared]), [x], floats([1, 2, 4, 8], [2, 2]))).toEqual([
      [4, 6, 4, 6],
      [0, 0, 0, 5, 0, 10],
    ]);
  });

  test('out may be any of the inputs', async () => {
    const into = async (write, start = floats([1, 2, 3])) => {
      expect(run(() => write(start, { out: start }))).toBe(start);
      return valuesOf(start);
    };
    const at = ids([1, 2, 0]);
    const mask = run(() => ctx.tensor([0, 1, 0], [3], 'bool'));
    expect(await into((x, options) => gather(x, at, options))).toEqual([2, 3, 1]);
    expect(await into((x, options) => indexPut(x, [1], 9, options))).toEqual([1, 9, 3]);
    expect(await into((x, options) => indexPut(x, [at], x, options))).toEqual([3, 1, 2]);
    expect(await into((v, options) => indexPut(floats([0, 0, 0]), [slice(null, null, -1)], v, options))).toEqual([
      3, 2, 1,
    ]);
    expect(await into((x, options) => indexAdd(x, at, x, options))).toEqual([4, 3, 5]);
    expect(await into((x, options) => maskedFill(x, mask, 7, options))).toEqual([1, 7, 3]);
    expect(await into((x, options) => concat([x], options))).toEqual([1, 2, 3]);
    expect(await into((own, options) => indexPut(ids([5, 6, 7]), [own], 9, options), ids([2, 2, 0]))).toEqual([
      9, 6, 9,
    ]);
    expect(await into((own, options) => indexPut(ids([5]), [own], 9, options), ids([0]))).toEqual([9]);
  });

  // Each of these is linear, so its gradient is its transpose: a linear map of the cotangent, whose own gradient is
  // the first map again. Small integers keep every sum exact.
  describe.each(['f32', 'f16'])('the second and third derivatives in %s', (dtype) => {
    const at = [2, 0, 2, 3, 2];
    const take = (x) => at.map((id) => x[id]);
    const unless = (id, values) => values.map((value, position) => (at[position] === id ? 0 : value));
    const spread = (v) => [0, 1, 2, 3].map((id) => v.reduce((sum, term, p) => sum + (at[p] === id ? term : 0), 0));
    const random = (count, seed) => integers(count, seed, -9, 9);
    const column = (values) => floats(values, [values.length, 1], dtype);
    const zeros = () => ctx.zeros([4, 1], dtype);

    // biome-ignore format: a table
    test.each([
      ['a get',           4, (x, i) => gather(x, i),                      take,                      spread],
      ['an embedding',    4, (x, i) => embedding(x, i, { paddingId: 2 }), (x) => unless(2, take(x)), (g) => spread(unless(2, g))],
      ['an accumulate',   5, (v, i) => indexAdd(zeros(), i, v),           spread,                    take],
      ['a put by values', 5, (v, i) => indexPut(zeros(), [i], v),         (v) => [v[1], 0, v[4], v[3]], (g) => [0, g[0], 0, g[3], g[2]]],
      ['a put by x',      4, (x, i) => indexPut(x, [i], 1),               (x) => [0, x[1], 0, 0],    (g) => [0, g[1], 0, 0]],
      ['a concat',        2, (x) => concat([x, x]),                       (x) => [...x, ...x],       (g) => [g[0] + g[2], g[1] + g[3]]],
    ])('of %s', async (_, inputs, f, jacobian, transposed) => {
      const index = ids(at);
      const [u, g] = [random(inputs, 1), random(jacobian(random(inputs, 0)).length, 2)];
      const transpose = (map, point) => (cotangent) => vjp(map, [column(point)]).pullback(cotangent)[0];
      const first = transpose((x) => f(x, index), random(inputs, 3));
      const second = transpose(first, random(g.length, 4));
      const third = transpose(second, random(inputs, 5));
      expect(await read(() => second(column(u)))).toEqual(jacobian(u));
      expect(await read(() => third(column(g)))).toEqual(transposed(g));
    });
  });

  test('puts and sums agree with a loop over the positions, for any ids', async () => {
    const cases = fc.integer({ min: 1, max: 40 }).chain((length) => {
      const id = fc.integer({ min: -length, max: length - 1 });
      return fc.tuple(fc.constant(length), fc.array(id, { maxLength: 60, size: 'max' }), fc.constantFrom('f32', 'f16'));
    });
    const property = fc.asyncProperty(cases, async ([length, at, dtype]) => {
      const [x, values] = [integers(length, 0, -9, 9), integers(at.length, 1, -9, 9)];
      const [put, added] = [[...x], [...x]];
      for (const [position, id] of at.entries()) {
        put[(id + length) % length] = values[position];
        added[(id + length) % length] += values[position];
      }
      const inputs = [floats(x, [length], dtype), [ids(at)], floats(values, [at.length], dtype)];
      expect(await read(() => indexPut(...inputs))).toEqual(put);
      expect(await read(() => indexPut(...inputs, { accumulate: true }))).toEqual(added);
    });
    await fc.assert(property, { seed: 1, numRuns: 30 });
  });
});
