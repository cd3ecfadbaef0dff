import { add, cast, vjp } from '@wgops/core';
import { valuesOf } from '@wgops/testing';
import { contextForTests, wgopsError } from '@wgops/testing/vitest';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { callsOf } from '../conformance/expression.js';
import { RECORDED } from '../conformance/numpy.js';
import {
  concat,
  ellipsis,
  embedding,
  gather,
  indexAdd,
  indexGet,
  indexPut,
  maskedFill,
  prepareIds,
  scatterAdd,
  slice,
  takeAlongAxis,
} from '../src/index.js';
import { toolsFor } from './support.js';

const [cpu, gpu] = await Promise.all(['cpu', 'default-limits'].map(contextForTests));

describe('a bad argument', () => {
  const { run, floats, ids } = toolsFor(cpu);

  // biome-ignore format: a table
  test.each([
    ['INVALID_ARGUMENT',   /^indexGet: index must be an array of items, got i32\[2\]/,     ({ x, i }) => indexGet(x, i)],
    ['INVALID_ARGUMENT',   /^indexGet: index\[1\] must be an integer, .* got 0.5/,         ({ x }) => indexGet(x, [0, 0.5])],
    ['INVALID_ARGUMENT',   /index\[0\] must be .* tensor, .* got \[0, 1\]/,                ({ x }) => indexGet(x, [[0, 1]])],
    ['INVALID_ARGUMENT',   /index\[0\] must be .* got undefined/,                          ({ x }) => indexGet(x, [undefined])],
    ['INVALID_DTYPE',      /dtype of index\[0\] must be one of i32, bool, got "f32"/,      ({ x }) => indexGet(x, [x])],
    ['INDEX_OUT_OF_RANGE', /^indexGet: index -4 is out of range for axis 1, of length 3/,  ({ x, i }) => indexGet(x, [i, -4])],
    ['INVALID_SHAPE',      /at most the 2 axes of shape \[2, 3\], got 3/,                  ({ x }) => indexGet(x, [0, null, 0, 0])],
    ['INVALID_ARGUMENT',   /at most one ellipsis, got 2/,                                  ({ x }) => indexGet(x, [ellipsis, ellipsis])],
    ['INVALID_SHAPE',      /index\[0\] and index\[1\] must broadcast .* \[2\] and \[3\]/,  ({ x, i, j }) => indexGet(x, [i, j])],
    ['INVALID_SHAPE',      /bool item must have the lengths \[2\] .* got \[3\]/,           ({ x, mask }) => indexGet(x, [mask])],
    ['INVALID_SHAPE',      /^gather: ids must be prepared for .* \[2\] .* \[3\]/,          ({ x, prepared }) => gather(x, prepared)],
    ['INVALID_ARGUMENT',   /^indexGet: index\[1\] is a bool\[3\] .* nonzero/,              ({ x, computed }) => indexGet(x, [0, computed])],
    ['INVALID_ARGUMENT',   /^indexPut: index\[1\] is a bool\[3\] .* nonzero/,              ({ x, overwritten }) => indexPut(x, [0, overwritten], 1)],
    ['CONTEXT_MISMATCH',   /^indexGet: index\[0\]/,                                        ({ x, foreign }) => indexGet(x, [foreign])],
    ['DISPOSED',           /^gather: ids must be live, got prepared ids \[1\]/,             ({ x, prepared }) => prepared.dispose() ?? gather(x, prepared, { axis: 1 })],
    ['INVALID_ARGUMENT',   /^slice: step must be other than 0/,                            () => slice(0, 1, 0)],
    ['INVALID_ARGUMENT',   /^slice: stop must be an integer or null, got 1.5/,             () => slice(0, 1.5)],
    ['INVALID_SHAPE',      /values must be one that broadcasts to .* \[2\], got \[2, 3\]/, ({ x, i }) => indexPut(x, [i, i], x)],
    ['INVALID_DTYPE',      /^indexPut: the dtype of values must be f32, got "i32"/,        ({ x, i }) => indexPut(x, [i, i], i)],
    ['INVALID_ARGUMENT',   /^indexPut: values must be an integer .* got 0.5/,              ({ i }) => indexPut(i, [0], 0.5)],
    ['INVALID_ARGUMENT',   /^indexPut: values must be a tensor, got undefined/,            ({ x }) => indexPut(x, [0])],
    ['INVALID_ARGUMENT',   /^indexPut: accumulate must be .* got 1/,                       ({ x }) => indexPut(x, [0], 1, { accumulate: 1 })],
    ['INVALID_SHAPE',      /^indexPut: the shape of out must be \[2, 3\], got \[2\]/,      ({ x, i, row }) => indexPut(x, [i, i], 1, { out: row })],
    ['INVALID_SHAPE',      /^indexGet: the shape of out must be \[2, 2\], got \[2\]/,      ({ x, mask, row }) => indexGet(x, [slice(), mask], { out: row })],
    ['INVALID_ARGUMENT',   /^gather: each option must be one of axis, out, got "dim"/,     ({ x, i }) => gather(x, i, { dim: 1 })],
    ['INVALID_ARGUMENT',   /^indexAdd: axis must be .* -2 to 1, got 2/,                    ({ x, i }) => indexAdd(x, i, 1, { axis: 2 })],
    ['INVALID_DTYPE',      /^gather: the dtype of ids must be i32, got "bool"/,            ({ x, mask }) => gather(x, mask)],
    ['INVALID_SHAPE',      /^takeAlongAxis: .* one rank.* got \[2, 3\] and \[2\]/,         ({ x, i }) => takeAlongAxis(x, i)],
    ['INVALID_SHAPE',      /^scatterAdd: .* axis but 1, got \[2, 3\] and \[3, 1\]/,        ({ x, column }) => scatterAdd(x, column, 1)],
    ['INVALID_SHAPE',      /^embedding: the shape of table must be \[rows, width\]/,       ({ row, i }) => embedding(row, i)],
    ['INVALID_ARGUMENT',   /^embedding: paddingId must be .* -2 to 1, got 2/,              ({ x, i }) => embedding(x, i, { paddingId: 2 })],
    ['INVALID_ARGUMENT',   /^prepareIds: length must be an integer/,                       ({ i }) => prepareIds(i)],
    ['INVALID_ARGUMENT',   /^prepareIds: lengths must be one for each of the 2/,           ({ i }) => prepareIds([i, i], [3])],
    ['INVALID_SHAPE',      /^maskedFill: .* broadcasts to \[2\], got \[3\]/,               ({ row, mask }) => maskedFill(row, mask, 0)],
    ['INVALID_ARGUMENT',   /^maskedFill: value must be a number for f32, got true/,        ({ x, mask }) => maskedFill(x, mask, true)],
    ['INVALID_ARGUMENT',   /^concat: tensors must be an array of at least one/,            () => concat([])],
    ['INVALID_SHAPE',      /^concat: the shape of tensors\[1\] must be \[any, 3\]/,        ({ x, row }) => concat([x, row])],
    ['INVALID_DTYPE',      /^concat: the dtype of tensors\[1\] must be f32/,               ({ row, i }) => concat([row, i])],
  ])('is refused with %s before any work: %s', (code, message, call) => {
    const flags = () => cpu.tensor([1, 0, 1], [3], 'bool');
    const given = run(() => ({
      x: floats([1, 2, 3, 4, 5, 6], [2, 3]),
      row: floats([1, 2]),
      i: ids([0, 1]),
      j: ids([0, 1, 2]),
      column: ids([0, 1, 2], [3, 1]),
      mask: flags(),
      computed: cast(ids([1, 0, 1]), 'bool'),
      overwritten: cast(ids([1, 1, 1]), 'bool', { out: flags() }),
      prepared: prepareIds(ids([0]), 3),
      foreign: gpu.zeros([1], 'i32'),
    }));
    const execute = vi.spyOn(cpu.engine, 'execute');
    onTestFinished(() => execute.mockRestore());
    expect(() => call(given)).toThrow(wgopsError(code, message));
    expect(execute).not.toHaveBeenCalled();
    given.foreign.dispose();
  });

  test('every expression that NumPy refused is refused', async () => {
    const refused = RECORDED.filter(({ outcome }) => !outcome);
    expect(refused.length).toBeGreaterThan(30);
    for (const expression of refused) {
      const attempt = async () => run(() => callsOf(cpu, expression).get(cpu.zeros(expression.source))).read();
      await expect(attempt(), expression.text).rejects.toMatchObject({ name: 'WgopsError' });
      await cpu.sync().catch(() => {});
    }
  });

  test('the lengths that ids were prepared for may be changed afterwards', async () => {
    const [lengths, index] = [
      [2, 5],
      [ids([1]), ids([4])],
    ];
    const prepared = run(() => prepareIds(index, lengths));
    lengths[0] = 7;
    const { output, pullback } = run(() => vjp((x) => indexGet(x, index), [cpu.zeros([2, 5])]));
    expect([prepared.lengths, run(() => pullback(output))[0].shape]).toEqual([
      [2, 5],
      [2, 5],
    ]);
  });

  test('a pullback notices that its ids were overwritten', () => {
    const [x, at] = [floats([1, 2]), ids([0, 0])];
    const { output, pullback } = run(() => vjp((own) => gather(own, at), [x]));
    add(at, at, { out: at });
    expect(() => pullback(output)).toThrow(wgopsError('OVERWRITTEN'));
  });
});

describe.each([cpu, gpu])('an id out of range on $backend', (ctx) => {
  const { run, floats, ids } = toolsFor(ctx);
  const outOfRange = (caller, index, axis, length) =>
    wgopsError('INDEX_OUT_OF_RANGE', new RegExp(`^${caller}: index ${index} .* axis ${axis}, of length ${length}$`));

  // biome-ignore format: a table
  test.each([
    ['gather',        3,          1, 3, (x, bad) => gather(x, bad, { axis: 1 })],
    ['embedding',     2,          0, 2, (x, bad) => embedding(x, bad)],
    ['embedding',     -1,         0, 2, (x, bad) => embedding(x, bad, { paddingId: -1 })],
    ['embedding',     -(2 ** 31), 0, 2, (x, bad) => embedding(x, bad)],
    ['embedding',     -2,         0, 2, (x, bad) => embedding(x, prepareIds(bad, 2))],
    ['indexGet',      -(2 ** 31), 1, 3, (x, bad) => indexGet(x, [ids([1, 0]), bad])],
    ['indexGet',      2,          0, 2, (x, bad) => indexGet(x, [bad, slice(0, 0)])],
    ['indexPut',      2 ** 31 - 1, 1, 3, (x, bad) => indexPut(x, [0, bad], 1)],
    ['indexPut',      2,          0, 2, (x, bad) => indexPut(x, [bad, slice(0, 0)], 1, { accumulate: true })],
    ['indexAdd',      -4,         1, 3, (x, bad) => indexAdd(x, bad, 1, { axis: 1 })],
    ['takeAlongAxis', 3,          1, 3, (x) => takeAlongAxis(x, ids([3, 0], [2, 1]))],
    ['prepareIds',    2,          0, 2, (x, bad) => gather(x, prepareIds(bad, 2))],
  ])('in %s rejects reads and sync, and names %i, axis %i and length %i', async (caller, index, axis, length, call) => {
    const x = floats([1, 2, 3, 4, 5, 6], [2, 3]);
    const result = run(() => call(x, ids([0, index])));
    const error = outOfRange(caller, index, axis, length);
    await expect(result.read()).rejects.toEqual(error);
    await expect(run(() => add(result, result)).read()).rejects.toEqual(error);
    await expect(ctx.sync()).rejects.toEqual(error);
    expect(await valuesOf(run(() => gather(x, ids([1]))))).toEqual([4, 5, 6]);
  });

  test.each([
    ['ids', (own) => own],
    ['prepared ids', (own) => run(() => prepareIds(own, 2))],
  ])('is a negative one of %s in the gradient of embedding, though gather wraps the same', async (_, wrap) => {
    const [table, tokens] = [floats([1, 2], [2, 1]), wrap(ids([0, -1]))];
    const { pullback } = run(() => vjp((own) => embedding(own, tokens), [table]));
    const error = outOfRange('embedding', -1, 0, 2);
    await expect(run(() => pullback(floats([1, 1], [2, 1])))[0].read()).rejects.toEqual(error);
    await expect(ctx.sync()).rejects.toEqual(error);
    expect(await valuesOf(run(() => gather(table, tokens)))).toEqual([1, 2]);
  });

  test('is every id of an empty axis', async () => {
    const result = run(() => gather(floats([], [0, 4]), ids([0])));
    await expect(result.read()).rejects.toEqual(outOfRange('gather', 0, 0, 0));
    await expect(ctx.sync()).rejects.toThrow();
  });
});
