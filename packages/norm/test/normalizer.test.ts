import { add, grad, sumTo, vjp } from '@wgops/core';
import { normals } from '@wgops/testing';
import { contextForTests, wgopsError } from '@wgops/testing/vitest';
import { expect, test } from 'vitest';
import { SpectralNormalizer, spectralNorm } from '../src/index.js';

const ctx = await contextForTests('cpu');
const w = ctx.tensor(normals(24, 0), [4, 2, 3]);
const dOut = ctx.tensor(normals(24, 1), [4, 2, 3]);
const COLD = { warmupIters: 0, dim: 2 };

test('the first step already divides by the largest singular value', async () => {
  const matrix = ctx.tensor([1, 2, 3, 4], [2, 2]);
  const [first] = await new SpectralNormalizer(matrix).apply(matrix, { training: false }).read();
  expect(1 / first).toBeCloseTo(Math.sqrt(15 + Math.sqrt(221)), 5);
});

test('training steps are spectralNorm on the last vectors, and evaluation leaves them alone', async () => {
  const normalizer = new SpectralNormalizer(w, { ...COLD, powerIters: 2 });
  const start = await normalizer.save();
  let [u, v] = [start.u, start.v].map((values) => ctx.tensor(values, [values.length]));
  for (let step = 0; step < 3; step++) {
    const next = spectralNorm(w, u, v, { dim: 2, powerIters: 2 });
    ({ u, v } = next);
    expect(await normalizer.apply(w).read()).toEqual(await next.weight.read());
    const held = spectralNorm(w, u, v, { dim: 2, powerIters: 0 });
    expect(await normalizer.apply(w, { training: false }).read()).toEqual(await held.weight.read());
    expect(await normalizer.save()).toMatchObject({ dim: 2, u: [...(await u.read())], v: [...(await v.read())] });
  }
});

test('it survives scopes and gradients, and holds nothing but its two vectors', () => {
  const before = ctx.memory().liveBytes;
  const normalizer = ctx.scope(() => new SpectralNormalizer(w));
  for (const training of [true, false, true]) {
    ctx.scope(() => void grad((w) => sumTo(normalizer.apply(w, { training }), []))(w));
    expect(ctx.memory().liveBytes - before).toBe(4 * (4 + 6));
  }
  normalizer.dispose();
  normalizer.dispose();
  expect(ctx.memory().liveBytes).toBe(before);
  expect(() => normalizer.apply(w)).toThrow(wgopsError('DISPOSED', /^SpectralNormalizer/));
});

test('beside its weight in a tree, it is a leaf and advances', async () => {
  const [inTree, alone] = [0, 1].map(() => new SpectralNormalizer(w, COLD));
  const gradient = grad((layer) => sumTo(layer.normalizer.apply(layer.w), []))({ w, normalizer: inTree });
  alone.apply(w);
  expect(gradient.normalizer).toBeUndefined();
  expect(await inTree.save()).toEqual(await alone.save());
});

test('two forward calls may precede one backward', async () => {
  const [together, apart] = [0, 1].map(() => new SpectralNormalizer(w, COLD));
  const [actual] = vjp((w) => add(together.apply(w), together.apply(w)), [w]).pullback(dOut);
  const [first, second] = [0, 1].map(() => vjp((w) => apart.apply(w), [w]).pullback(dOut)[0]);
  expect(await first.read()).not.toEqual(await second.read());
  expect(await actual.read()).toEqual(await add(first, second).read());
});

test('a saved state is that of the moment, and continues with the same bits', async () => {
  const original = new SpectralNormalizer(w, COLD);
  const saving = original.save();
  const expected = await original.apply(w).read();
  const state = await saving;
  const copy = new SpectralNormalizer(w, { ...COLD, seed: 1 });
  expect(await copy.apply(w).read()).not.toEqual(expected);
  ctx.scope(() => copy.restore(JSON.parse(JSON.stringify(state))));
  expect(await copy.apply(w).read()).toEqual(expected);
});

test('a bad state or weight is refused, and changes nothing', async () => {
  const normalizer = new SpectralNormalizer(w);
  const state = await normalizer.save();
  const short = { ...state, u: [1, 0, 0, 0], v: [1] };
  expect(() => normalizer.restore(short)).toThrow(wgopsError('INVALID_SHAPE', /state.v must be 6, got 1/));
  expect(() => normalizer.restore({})).toThrow(wgopsError('INVALID_FORMAT', /state.format/));
  expect(() => normalizer.restore({ ...state, version: 2 })).toThrow(wgopsError('INVALID_FORMAT', /state.version/));
  expect(() => normalizer.restore({ ...state, dim: 1 })).toThrow(
    wgopsError('INVALID_ARGUMENT', /dim must be 0, got 1/),
  );
  expect(() => normalizer.restore({ ...state, u: null })).toThrow(wgopsError('INVALID_FORMAT', /state.u/));
  expect(() => normalizer.restore({ ...state, u: [1, null, 0, 0] })).toThrow(wgopsError('INVALID_FORMAT', /state.u/));
  expect(() => normalizer.apply(ctx.zeros([4, 6]))).toThrow(wgopsError('INVALID_SHAPE', /\[4, 2, 3\], got \[4, 6\]/));
  expect(() => normalizer.apply(w, { training: 0 })).toThrow(wgopsError('INVALID_ARGUMENT', /training/));
  expect(await normalizer.save()).toEqual(state);
});
