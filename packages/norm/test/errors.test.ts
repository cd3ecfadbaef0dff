import { grad, sumTo, vjp } from '@wgops/core';
import { contextForTests, wgopsError } from '@wgops/testing/vitest';
import { describe, expect, test } from 'vitest';
import {
  crossEntropy,
  groupNorm,
  l2Normalize,
  layerNorm,
  logSoftmax,
  rmsNorm,
  SpectralNormalizer,
  softmax,
  spectralNorm,
} from '../src/index.js';

const ctx = await contextForTests('cpu');
const gpu = await contextForTests('webgpu');
const x = ctx.tensor([1, 2, 3, 4, 6, 9], [2, 3]);
const half = ctx.zeros([2, 3], 'f16');
const cube = ctx.zeros([2, 6, 4]);
const labels = ctx.tensor([0, 2], [2], 'i32');
const [u, v] = [ctx.tensor([1, 0], [2]), ctx.tensor([1, 0, 0], [3])];
const [halfRow, foreign] = [ctx.zeros([3], 'f16'), gpu.zeros([3])];

// biome-ignore format: a table
test.each([
  ['INVALID_ARGUMENT', /^layerNorm: x must be a tensor, got \[1, 2\]/,              () => layerNorm([1, 2])],
  ['INVALID_DTYPE',    /^softmax: the dtype of x .* got "i32"/,                     () => softmax(labels)],
  ['INVALID_SHAPE',    /^layerNorm: the shape of weight must be \[3\], got \[2\]/,  () => layerNorm(x, { weight: u })],
  ['INVALID_SHAPE',    /bias must be \[6, 4\], got \[3\]/,                          () => layerNorm(cube, { bias: v, axis: [1, 2] })],
  ['INVALID_DTYPE',    /^rmsNorm: the dtype of weight must be f32, got "f16"/,      () => rmsNorm(x, { weight: halfRow })],
  ['INVALID_DTYPE',    /residual must be f16, got "f32"/,                           () => rmsNorm(half, { residual: x })],
  ['INVALID_SHAPE',    /residual must be \[2, 3\], got \[3\]/,                      () => rmsNorm(x, { residual: v })],
  ['INVALID_ARGUMENT', /weight must be a tensor, got null/,                         () => rmsNorm(x, { weight: null })],
  ['INVALID_ARGUMENT', /sum must be absent/,                                        () => rmsNorm(x, { sum: x })],
  ['INVALID_ARGUMENT', /must not share memory/,                                     () => rmsNorm(x, { residual: x, out: x, sum: x })],
  ['INVALID_ARGUMENT', /^rmsNorm: each option .* got "bias"/,                       () => rmsNorm(x, { bias: v })],
  ['CONTEXT_MISMATCH', /weight/,                                                    () => rmsNorm(x, { weight: foreign })],
  ['INVALID_ARGUMENT', /eps .* got -1/,                                             () => layerNorm(x, { eps: -1 })],
  ['INVALID_ARGUMENT', /^l2Normalize: eps .* got NaN/,                              () => l2Normalize(x, { eps: Number.NaN })],
  ['INVALID_ARGUMENT', /^logSoftmax: axis .* from -2 to 1, got 2/,                  () => logSoftmax(x, { axis: 2 })],
  ['INVALID_ARGUMENT', /adjacent axes .* got \[0, 2\]/,                             () => layerNorm(cube, { axis: [0, 2] })],
  ['INVALID_ARGUMENT', /adjacent axes .* got \[\]/,                                 () => softmax(cube, { axis: [] })],
  ['INVALID_SHAPE',    /out must be \[2, 3\], got \[3\]/,                           () => softmax(x, { out: v })],
  ['INVALID_SHAPE',    /^groupNorm: the shape of x must be \[N, C, ...\]/,          () => groupNorm(v, 1)],
  ['INVALID_ARGUMENT', /a divisor of the 6 channels of f32\[2, 6, 4\], got 4/,      () => groupNorm(cube, 4)],
  ['INVALID_ARGUMENT', /groups .* got 0/,                                           () => groupNorm(cube, 0)],
  ['INVALID_SHAPE',    /labels must be \[2, 4\], got \[2\]/,                        () => crossEntropy(cube, labels, { axis: 1 })],
  ['INVALID_DTYPE',    /labels must be i32, got "f32"/,                             () => crossEntropy(x, u)],
  ['INVALID_ARGUMENT', /reduction .* got "avg"/,                                    () => crossEntropy(x, labels, { reduction: 'avg' })],
  ['INVALID_ARGUMENT', /labelSmoothing .* got 1.5/,                                 () => crossEntropy(x, labels, { labelSmoothing: 1.5 })],
  ['INVALID_SHAPE',    /u must be \[2\], .* dim of f32\[2, 3\], got \[3\]/,          () => spectralNorm(x, v, v)],
  ['INVALID_SHAPE',    /v must be \[2\], .* axes of f32\[2, 3\], got \[3\]/,         () => spectralNorm(x, v, v, { dim: -1 })],
  ['INVALID_DTYPE',    /dtype of v must be f32, got "f16"/,                         () => spectralNorm(half, u, halfRow)],
  ['INVALID_ARGUMENT', /dim .* got 2/,                                              () => spectralNorm(x, u, v, { dim: 2 })],
  ['INVALID_ARGUMENT', /powerIters .* got 0.5/,                                     () => spectralNorm(x, u, v, { powerIters: 0.5 })],
  ['INVALID_ARGUMENT', /^SpectralNormalizer: seed/,                                 () => new SpectralNormalizer(x, { seed: -1 })],
])('%s, before any memory is taken: %s', (code, message, call) => {
  ctx.resetPeakMemory();
  const { liveBytes } = ctx.memory();
  expect(call).toThrow(wgopsError(code, message));
  expect(ctx.memory().peakBytes).toBe(liveBytes);
});

describe.each([
  ['layerNorm', (x, out) => layerNorm(x, { out })],
  ['rmsNorm', (x, out) => rmsNorm(x, { out })],
  ['groupNorm', (x, out) => groupNorm(x, 1, { out })],
  ['l2Normalize', (x, out) => l2Normalize(x, { out })],
  ['softmax', (x, out) => softmax(x, { out })],
  ['logSoftmax', (x, out) => logSoftmax(x, { out })],
  ['crossEntropy', (x, out) => crossEntropy(x, labels, { out })],
  ['spectralNorm', (x, out) => spectralNorm(x, u, v, { out }).weight],
])('%s', (name, f) => {
  test('has no second order', () => {
    const first = grad((x) => sumTo(f(x), []));
    const second = grad((x) => sumTo(first(x), []));
    expect(() => ctx.scope(() => second(x))).toThrow(wgopsError('NO_GRADIENT', new RegExp(`^${name}Backward`)));
  });

  test('writes to `out`, unless it is being differentiated', async () => {
    const fresh = f(x);
    const out = ctx.zeros(fresh.shape);
    expect(f(x, out)).toBe(out);
    expect(await out.read()).toEqual(await fresh.read());
    expect(() => vjp((x) => f(x, out), [x])).toThrow(wgopsError('INVALID_ARGUMENT', /being differentiated/));
  });
});

test.each(['cpu', 'webgpu'])('a label out of range is a fault on %s, after which the context works', async (name) => {
  const context = name === 'cpu' ? ctx : gpu;
  const logits = context.zeros([2, 4]);
  const lossFor = (ids) => crossEntropy(logits, context.tensor(ids, [2], 'i32'));
  for (const label of [4, -1]) {
    const fault = wgopsError(
      'INDEX_OUT_OF_RANGE',
      new RegExp(`^crossEntropy: .* 4 classes .* got ${label} at position 1`),
    );
    await expect(lossFor([0, label]).read()).rejects.toEqual(fault);
    await expect(context.sync()).rejects.toEqual(fault);
  }
  expect((await lossFor([3, -100]).read())[0]).toBeCloseTo(Math.log(4), 5);
});
