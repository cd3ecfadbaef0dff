import { vjp, vjpAsync } from '@wgops/core';
import { normals, sizeOf, valuesOf } from '@wgops/testing';
import { contextForTests } from '@wgops/testing/vitest';
import { describe, expect, test } from 'vitest';
import { maskOf, scattered, storedAs } from '../conformance/patterns.js';
import { coalesce, maskAs, maskedMatmul, matmul, softmax, toDense, transpose } from '../src/index.js';
import { scopeForEachTest } from './support.js';

// Gradients are compositions of operators, the same on every back end.
const ctx = await contextForTests('cpu');
const run = scopeForEachTest(ctx);

const NNZ = 17;
const STEP = 2 ** -7;
const dot = (as, bs) => as.reduce((sum, a, at) => sum + a.reduce((part, value, i) => part + value * bs[at][i], 0), 0);
const readAll = (tensors) => Promise.all(tensors.map((tensor) => tensor.read()));
const draw = (shapes, seed) => shapes.map((shape, at) => normals(sizeOf(shape), 100 * seed + at));
const upload = (shapes, data) => shapes.map((shape, at) => ctx.tensor(data[at], shape));

/** The function from the inputs and the cotangents of `f` to its gradients. */
function differentiated({ f, shapes }) {
  const results = ctx.scope(() => f(...upload(shapes, draw(shapes, 0))).map(({ shape }) => shape));
  return {
    f: (...all) => vjp(f, all.slice(0, shapes.length)).pullback(all.slice(shapes.length)),
    shapes: [...shapes, ...results],
  };
}

/** Compares ⟨u, J·v⟩ from the pullback with its central difference, for random u and v. */
async function expectRightGradient({ f, shapes }) {
  const [x, v] = [draw(shapes, 1), draw(shapes, 2)];
  const { output, pullback } = await run(() => vjp(f, upload(shapes, x)));
  const outputShapes = output.map(({ shape }) => shape);
  const u = draw(outputShapes, 3);
  const gradients = await readAll(await run(() => pullback(upload(outputShapes, u))));
  const along = async (step) => {
    const moved = x.map((data, at) => data.map((value, i) => value + step * v[at][i]));
    return dot(await readAll(await run(() => f(...upload(shapes, moved)))), u);
  };
  const difference = ((await along(STEP)) - (await along(-STEP))) / (2 * STEP);
  // The difference is off by about STEP² of the terms' size, which is the gradient's norm.
  const size = Math.sqrt(dot(gradients, gradients));
  expect(size).toBeGreaterThan(0.1);
  expect(Math.abs(dot(gradients, v) - difference)).toBeLessThan(20 * STEP ** 2 * size);
}

// biome-ignore format: a table
const FUNCTIONS = [
  ['maskAs',        [[2, 3, 4]],            (mask, x) => maskAs(x, mask).values],
  ['toDense',       [[NNZ]],                (mask, values) => toDense(mask.withValues(values))],
  ['transpose',     [[NNZ]],                (mask, values) => transpose(mask.withValues(values)).values],
  ['softmax',       [[NNZ]],                (mask, values) => softmax(mask.withValues(values)).values],
  ['matmul',        [[NNZ], [2, 4, 5]],     (mask, values, b) => matmul(mask.withValues(values), b)],
  ['a vector’s matmul', [[NNZ], [2, 3]],    (mask, values, b) => matmul(transpose(mask.withValues(values)), b)],
  ['maskedMatmul',  [[2, 3, 5], [2, 5, 4]], (mask, a, b) => maskedMatmul(a, b, mask).values],
];

describe.each(['coo', 'csr'])('in %s', (layout) => {
  const makeMask = () => maskOf(ctx, layout, storedAs(layout, scattered([2, 3, 4], NNZ)));

  test.each(FUNCTIONS)('three orders of %s match finite differences', async (_, shapes, f) => {
    const mask = await run(makeMask);
    let subject = { f: (...inputs) => [f(mask, ...inputs)], shapes };
    for (let order = 1; order <= 3; order++) {
      await expectRightGradient(subject);
      subject = differentiated(subject);
    }
  });

  test("the gradient of coalesce's gradient is coalesce", async () => {
    const a = await run(() => makeMask().withValues(ctx.tensor(normals(NNZ, 1), [NNZ])));
    const { output, pullback } = await run(() => vjpAsync(coalesce, [a]));
    const outer = await run(() => vjpAsync((cotangent) => pullback(cotangent), [output]));
    const [again] = await run(() => outer.pullback([a]));
    expect(output.nnz).toBeLessThan(NNZ);
    expect(await valuesOf(again.values)).toEqual(await valuesOf(output.values));
  });
});
