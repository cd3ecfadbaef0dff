import { inspect } from 'node:util';
import { add, vjp } from '@wgops/core';
import { valuesOf } from '@wgops/testing';
import { contextForTests, wgopsError } from '@wgops/testing/vitest';
import { describe, expect, test } from 'vitest';
import {
  coalesce,
  cooTensor,
  csrTensor,
  maskAs,
  maskedMatmul,
  matmul,
  softmax,
  toCoo,
  toCsr,
  toDense,
  transpose,
} from '../src/index.js';
import { scopeForEachTest } from './support.js';

// biome-ignore format: a table
const BAD_INDICES = [
  ['a coordinate past its axis', 'INDEX_OUT_OF_RANGE', /^cooTensor: index 3 is out of range for axis 1, of length 3$/, [2, 3], [[0, 1], [0, 3]]],
  ['a negative coordinate',      'INDEX_OUT_OF_RANGE', /index -1 is out of range for axis 0, of length 2$/,            [2, 3], [[-1, 1], [0, 2]]],
  ['a column past its axis',     'INDEX_OUT_OF_RANGE', /^csrTensor: index 4 is out of range for axis 2, of length 4$/, [2, 1, 4], [0, 1, 0, 1], [3, 4]],
  ['crows from 1',               'INVALID_ARGUMENT',   /crows\[0\] must be 0, got 1$/,                                 [2, 3], [1, 1, 2], [0, 1]],
  ['crows that run on',          'INVALID_ARGUMENT',   /crows\[2\] must be 0, got 1$/,                                 [2, 1, 3], [0, 1, 1, 1], [0, 1]],
  ['crows that fall',            'INVALID_ARGUMENT',   /crows\[2\] must be from crows\[1\] to 2, .*got -5$/,           [3, 3], [0, 2, -5, 2], [0, 1]],
  ['crows past the entries',     'INVALID_ARGUMENT',   /crows\[2\] must be .*got 2147483647$/,                         [2, 3], [0, 1, 2 ** 31 - 1], [0, 1]],
  ['crows that count too few',   'INVALID_ARGUMENT',   /must count 2 entries in all, as cols has, got 1$/,             [2, 3], [0, 1, 1], [0, 1]],
  ['items that count too many',  'INVALID_ARGUMENT',   /must count 2 entries in all, as cols has, got more$/,          [2, 1, 3], [0, 2, 0, 1], [0, 1]],
];

describe.each(['cpu', 'webgpu'])('on %s', async (name) => {
  const ctx = await contextForTests(name);
  const run = scopeForEachTest(ctx);
  const construct = (shape, first, cols) =>
    cols ? csrTensor(first, cols, ctx.tensor([1, 2], [2]), shape) : cooTensor(first, ctx.tensor([1, 2], [2]), shape);
  const upload = (data) => ctx.tensor(data.flat(), Array.isArray(data[0]) ? [2, 2] : [data.length], 'i32');

  test.each(BAD_INDICES)('%s: arrays are refused at once', async (_, code, message, shape, ...arrays) => {
    await expect(run(() => construct(shape, ...arrays))).rejects.toEqual(wgopsError(code, message));
  });

  test.each(BAD_INDICES)('%s: tensors spoil every result', async (_, code, message, shape, ...arrays) => {
    const error = wgopsError(code, message);
    const a = await run(() => construct(shape, ...arrays.map(upload)));
    const results = await run(() => [
      maskAs(ctx.zeros(shape), a).values,
      toDense(a),
      toDense(transpose(a)),
      softmax(a).values,
      matmul(a, ctx.zeros(shape.toSpliced(-2, 1))),
    ]);
    for (const result of results) await expect(result.read()).rejects.toEqual(error);
    await expect(coalesce(a)).rejects.toEqual(error);
    await expect(ctx.sync()).rejects.toEqual(error);
    expect(await valuesOf(await run(() => toDense(construct([1, 2], [0, 2], [1, 0]))))).toEqual([2, 1]);
  });
});

describe('a bad argument', async () => {
  const [ctx, other] = [await contextForTests('cpu'), await contextForTests('cpu')];
  const zeros = (...shape) => ctx.zeros(shape);
  const [one, two, matrix, square] = [zeros(1), zeros(2), zeros(2, 3), zeros(3, 3)];
  const [halves, integers, foreign] = [ctx.zeros([3, 3], 'f16'), ctx.zeros([2], 'i32'), other.zeros([2, 3])];
  const a = cooTensor(
    [
      [1, 0],
      [0, 2],
    ],
    two,
    [2, 3],
  );
  const [vector, hybrid] = [cooTensor([[0, 1]], two, [3]), cooTensor([[0, 1]], matrix, [2, 3])];
  const vast = cooTensor([[0], [0], [0]], one, [2 ** 20, 2 ** 20, 2 ** 20]);
  const [whole, gone] = [a.withValues(integers), a.withValues(two)];
  gone.dispose();
  const stripped = csrTensor([0, 1], [0], one, [1, 1]);
  stripped.cols.dispose();
  const scribbled = csrTensor([0, 2], [0, 1], two, [1, 2]);
  add(integers, integers, { out: scribbled.cols });

  // biome-ignore format: a table
  test.each([
    ['INVALID_ARGUMENT', /^cooTensor: values must be a tensor/,                        () => cooTensor([[0]], [1], [2])],
    ['INVALID_ARGUMENT', /indices must be an i32 tensor or an array, got "0"/,         () => cooTensor('0', one, [2])],
    ['INVALID_ARGUMENT', /indices\[0\]\[0\] must be an integer that fits i32, got 0.5/, () => cooTensor([[0.5]], one, [2])],
    ['INVALID_ARGUMENT', /cols\[0\] must be an integer that fits i32, got 4294967296n/, () => csrTensor([0, 1], BigInt64Array.of(2n ** 32n), one, [1, 2])],
    ['INVALID_DTYPE',    /dtype of indices must be i32/,                               () => cooTensor(matrix, one, [2])],
    ['INVALID_SHAPE',    /indices\[1\] must be an array of length 1/,                  () => cooTensor([[0], [0, 1]], one, [2, 2])],
    ['INVALID_SHAPE',    /shape of indices must be \[s, nnz\].*got \[1\]/,             () => cooTensor([0], one, [2])],
    ['INVALID_SHAPE',    /with s at most 1, got \[2, 1\]/,                             () => cooTensor([[0], [0]], one, [2])],
    ['INVALID_SHAPE',    /shape of values must be \[2, 4\], got \[2, 3\]/,             () => cooTensor([[0, 1]], matrix, [2, 4])],
    ['TOO_LARGE',        /each length of shape/,                                       () => cooTensor([[0]], one, [2 ** 31])],
    ['INVALID_SHAPE',    /shape must be \[R, C\] or \[B, R, C\]/,                      () => csrTensor([0], [], one, [2])],
    ['INVALID_SHAPE',    /shape of crows must be \[6\] or \[2, 3\], got \[5\]/,        () => csrTensor([0, 1, 1, 2, 2], [0, 0], two, [2, 2, 3])],
    ['INVALID_SHAPE',    /shape of values must be \[1\], got \[2\]/,                   () => csrTensor([0, 1], [0], two, [1, 3])],
    ['INVALID_SHAPE',    /room for an entry/,                                          () => csrTensor(integers, integers, two, [1, 0])],
    ['INVALID_SHAPE',    /^withValues: the shape of values must be \[2\]/,             () => a.withValues(one)],
    ['INVALID_ARGUMENT', /^maskAs: mask must be a sparse tensor, got f32\[2, 3\]/,     () => maskAs(matrix, matrix)],
    ['INVALID_ARGUMENT', /x must be a tensor, got coo f32\[2, 3\] with 2 entries/,     () => maskAs(a, a)],
    ['INVALID_SHAPE',    /shape of x must be \[2, 3\], got \[3, 3\]/,                  () => maskAs(square, a)],
    ['CONTEXT_MISMATCH', /^maskAs: x/,                                                 () => maskAs(foreign, a)],
    ['DISPOSED',         /^maskAs: mask must be a live/,                               () => maskAs(matrix, gone)],
    ['DISPOSED',         /must have live indices/,                                     () => toDense(stripped)],
    ['OVERWRITTEN',      /^softmax: the indices of a have been overwritten/,           () => softmax(scribbled)],
    ['INVALID_ARGUMENT', /each option must be one of out/,                             () => maskAs(matrix, a, { into: two })],
    ['INVALID_SHAPE',    /^maskAs: the shape of out must be \[2\]/,                    () => maskAs(matrix, a, { out: one })],
    ['INVALID_ARGUMENT', /out must be absent in a call that is being differentiated/,  () => vjp((x) => maskAs(x, a, { out: two }), [matrix])],
    ['TOO_LARGE',        /^toDense: f32\[1048576, 1048576, 1048576\] takes/,           () => toDense(vast)],
    ['INVALID_SHAPE',    /^toDense: the shape of out/,                                 () => toDense(a, { out: square })],
    ['INVALID_DTYPE',    /^matmul: the dtype of a/,                                    () => matmul(whole, square)],
    ['INVALID_DTYPE',    /^matmul: the dtype of b must be f32/,                        () => matmul(a, halves)],
    ['INVALID_SHAPE',    /^matmul: the shape of b must be \[3, N\], got \[2, 3\]/,     () => matmul(a, matrix)],
    ['INVALID_SHAPE',    /^matmul: a must be a matrix/,                                () => matmul(hybrid, square)],
    ['INVALID_SHAPE',    /^matmul: the shape of out/,                                  () => matmul(a, square, { out: square })],
    ['INVALID_SHAPE',    /^maskedMatmul: the shape of a must be \[2, K\]/,             () => maskedMatmul(square, square, a)],
    ['INVALID_SHAPE',    /^maskedMatmul: the shape of b must be \[3, 3\]/,             () => maskedMatmul(matrix, matrix, a)],
    ['INVALID_ARGUMENT', /transposeB must be/,                                         () => maskedMatmul(matrix, square, a, { transposeB: 1 })],
    ['INVALID_SHAPE',    /^maskedMatmul: the shape of out/,                            () => maskedMatmul(matrix, square, a, { out: one })],
    ['INVALID_SHAPE',    /^softmax: a must be a matrix/,                               () => softmax(vector)],
    ['TOO_LARGE',        /^softmax: a must be a batch with under/,                     () => softmax(vast)],
    ['INVALID_ARGUMENT', /^softmax: parallelEdges must be true or false/,              () => softmax(a, { parallelEdges: 1 })],
    ['INVALID_SHAPE',    /^softmax: the shape of out/,                                 () => softmax(a, { out: one })],
    ['INVALID_SHAPE',    /^transpose: a must be a tensor with at least two sparse/,    () => transpose(hybrid)],
    ['INVALID_ARGUMENT', /^coalesce: a must be a sparse tensor/,                       () => coalesce(matrix)],
    ['INVALID_ARGUMENT', /^toCoo: sparseAxes must be an integer from 0 to 2/,          () => toCoo(matrix, { sparseAxes: 3 })],
    ['INVALID_ARGUMENT', /^toCoo: sparseAxes must be 2, as in/,                        () => toCoo(a, { sparseAxes: 1 })],
    ['INVALID_SHAPE',    /^toCsr: x must be of rank 2 or 3/,                           () => toCsr(hybrid)],
    ['TOO_LARGE',        /^toCsr: /,                                                   () => toCsr(vast)],
  ])('%s %s, before anything is allocated', async (code, message, call) => {
    ctx.resetPeakMemory();
    const before = ctx.memory();
    await expect((async () => call())()).rejects.toEqual(wgopsError(code, message));
    expect(ctx.memory()).toEqual(before);
  });

  test('console.log shows a summary', () => {
    expect(inspect([a, gone])).toMatch(/SparseTensor coo f32\[2, 3\] with 2 entries,.*entries \(disposed\)/s);
  });
});
