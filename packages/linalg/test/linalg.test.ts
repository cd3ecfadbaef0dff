import { grad, reshape, vjp } from '@wgops/core';
import { heldBytes, integers, normals, relativeError } from '@wgops/testing';
import { contextForTests, wgopsError } from '@wgops/testing/vitest';
import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { matmul, max, mean, min, sum, transpose } from '../src/index.js';
import fixtures from './fixtures.json' with { type: 'json' };

const OPERATORS = { matmul, max, mean, min, sum, transpose };

describe.each(['cpu', 'webgpu'])('on %s', async (target) => {
  const ctx = await contextForTests(target);

  test.each(fixtures)('$name with $options matches PyTorch', async ({ name, options, inputs, cotangent, results }) => {
    const tensorOf = ({ values, shape }) => ctx.tensor(values, shape);
    const { output, pullback } = vjp((...xs) => OPERATORS[name](...xs, options), inputs.map(tensorOf));
    for (const [at, result] of [output, ...pullback(tensorOf(cotangent))].entries()) {
      expect(result.shape).toEqual(results[at].shape);
      expect(relativeError(await result.read(), results[at].values)).toBeLessThan(2e-7);
    }
  });

  test('max and min refuse an empty axis', () => {
    const empty = ctx.zeros([3, 0]);
    expect(() => min(empty, { axis: 1 })).toThrow(wgopsError('INVALID_SHAPE', /^min: .* not empty, got \[3, 0\]/));
    expect(max(empty, { axis: 0 }).shape).toEqual([0]);
  });

  test('second gradients match finite differences of the first', async () => {
    const other = ctx.tensor(normals(24, 1), [2, 3, 4]);
    const loss = (w) => {
      const y = matmul(w, transpose(other));
      const row = mean(matmul(y, y, { transposeA: true }), { axis: 0 });
      return sum(matmul(row, row, { transposeB: true }));
    };
    const [w, direction] = [normals(8, 2), normals(8, 3)];
    const moved = (step) =>
      ctx.tensor(
        w.map((value, at) => value + step * direction[at]),
        [2, 4],
      );
    const along = (x) => matmul(reshape(grad(loss)(x), [8]), ctx.tensor(direction, [8]));
    // The gradient is a cubic, for which this five-point rule is exact.
    const [far, near, back, farBack] = await Promise.all(
      [1, 0.5, -0.5, -1].map((step) => grad(loss)(moved(step)).read()),
    );
    const expected = Array.from(far, (_, at) => (8 * (near[at] - back[at]) - (far[at] - farBack[at])) / 6);
    expect(relativeError(await grad(along)(moved(0)).read(), expected)).toBeLessThan(1e-5);
  });

  test('results go to `out`, which may be an operand, and nothing else stays', async () => {
    const [x, pair] = [ctx.tensor([1, 2, 3, 4], [2, 2]), ctx.zeros([2])];
    const before = heldBytes(ctx);
    expect(matmul(x, x, { out: x })).toBe(x);
    expect(transpose(x, { out: x })).toBe(x);
    expect([...(await x.read())]).toEqual([7, 15, 10, 22]);
    expect(sum(x, { axis: 0, out: pair })).toBe(pair);
    expect([...(await pair.read())]).toEqual([17, 37]);
    expect([...(await mean(x, { axis: 1, out: pair }).read())]).toEqual([11, 16]);
    expect(heldBytes(ctx)).toBe(before);
  });

  test('integers sum exactly, and no axes is a copy', async () => {
    const x = ctx.tensor([2 ** 30, 1, -3, 5], [2, 2], 'i32');
    expect([...(await sum(x).read())]).toEqual([2 ** 30 + 3]);
    expect([...(await sum(x, { axis: [] }).read())]).toEqual([2 ** 30, 1, -3, 5]);
    expect([...(await mean(ctx.tensor([7], [])).read())]).toEqual([7]);
  });
});

describe('on WebGPU', async () => {
  const [ctx, cpu] = [await contextForTests('webgpu'), await contextForTests('cpu')];
  const count = (shape) => shape.reduce((size, length) => size * length, 1);
  /** Small integers, whose products and sums are exact. */
  const draw = (context, shape, seed) => context.tensor(integers(count(shape), seed, -2, 2), shape, 'f16');

  test('products of any lengths equal those on the CPU', async () => {
    const length = fc.integer({ min: 0, max: 70 });
    const property = fc.asyncProperty(
      length,
      length,
      length,
      fc.boolean(),
      async (rows, inner, columns, transposeB) => {
        const shapes = [[2, rows, inner], transposeB ? [2, columns, inner] : [2, inner, columns]];
        const on = (context) =>
          matmul(...shapes.map((shape, seed) => draw(context, shape, seed)), { transposeB }).read();
        expect((await on(ctx)).map((value) => value + 0)).toEqual(await on(cpu));
      },
    );
    await fc.assert(property, { seed: 11, numRuns: 25 });
  });

  test('transposes of any shape equal those on the CPU', async () => {
    const shapes = fc.array(fc.constantFrom(1, 2, 3, 8, 10), { minLength: 4, maxLength: 4 });
    const orders = fc.shuffledSubarray([0, 1, 2, 3], { minLength: 4 });
    const property = fc.asyncProperty(shapes, orders, async (shape, axes) => {
      const on = (context) => transpose(draw(context, shape, 0), { axes }).read();
      expect(await on(ctx)).toEqual(await on(cpu));
    });
    await fc.assert(property, { seed: 12, numRuns: 60 });
  });

  test('a split product gives the same bits each time, and a new length compiles nothing', async () => {
    const run = (inner) => {
      const x = ctx.tensor(normals(8 * inner, 0), [8, inner]);
      return matmul(x, x, { transposeB: true }).readBits();
    };
    const first = await run(4096);
    const compile = vi.spyOn(ctx.device, 'createShaderModule');
    await run(3000);
    expect(await run(4096)).toEqual(first);
    expect(compile).not.toHaveBeenCalled();
  });
});

describe('bad arguments', async () => {
  const ctx = await contextForTests('cpu');
  const [scalar, vector, x, batch] = [[], [3], [2, 3], [4, 3, 3]].map((shape) => ctx.zeros(shape));
  const [ids, half, other] = [ctx.zeros([3], 'i32'), ctx.zeros([3], 'f16'), ctx.zeros([2, 3, 3])];
  const [column, row] = [ctx.zeros([2, 1, 3, 3]), ctx.zeros([2, 3, 3])];

  // biome-ignore format: a table
  test.each([
    ['INVALID_SHAPE', /^matmul: the inner lengths .* 3 and 2, in \[2, 3\] and \[2, 3\]$/, () => matmul(x, x)],
    ['INVALID_SHAPE', /2 and 3, in \[2, 3\] transposed and \[3\]$/, () => matmul(x, vector, { transposeA: true })],
    ['INVALID_SHAPE', /batch axes of a and b must broadcast together, got \[4\] and \[2\]/, () => matmul(batch, other)],
    ['INVALID_SHAPE', /shape of a must be of rank 1 or more/, () => matmul(scalar, x)],
    ['INVALID_SHAPE', /shape of b must be of rank 2 or more, to be transposed/, () => matmul(x, vector, { transposeB: true })],
    ['INVALID_SHAPE', /shape of out must be \[2, 2, 3, 3\]/, () => matmul(column, row, { out: x })],
    ['INVALID_DTYPE', /dtype of b must be f32, got "f16"/, () => matmul(x, half)],
    ['INVALID_DTYPE', /dtype of a must be one of f32, f16, bf16/, () => matmul(ids, ids)],
    ['INVALID_DTYPE', /dtype must be one of f16, f32, got "bf16"/, () => matmul(half, half, { dtype: 'bf16' })],
    ['INVALID_ARGUMENT', /transposeA must be true or false/, () => matmul(x, x, { transposeA: 1 })],
    ['NO_KERNEL', /no kernel for cpu\/f32\/dense \(matrix\)/, () => matmul(x, vector, { variant: 'matrix' })],
    ['INVALID_SHAPE', /^transpose: .*rank 2 or more/, () => transpose(vector)],
    ['INVALID_ARGUMENT', /axes must be an array of the 2 axes/, () => transpose(x, { axes: [0] })],
    ['INVALID_ARGUMENT', /axes must be free of repeats/, () => transpose(x, { axes: [1, -1] })],
    ['INVALID_ARGUMENT', /^sum: axis must be an integer from -2 to 1, got 2/, () => sum(x, { axis: 2 })],
    ['INVALID_ARGUMENT', /^sum: each option must be/, () => sum(x, { keepdim: true })],
    ['INVALID_SHAPE', /^sum: the shape of out must be \[2\]/, () => sum(x, { axis: 1, out: vector })],
    ['INVALID_ARGUMENT', /^sum: out must be absent/, () => vjp((y) => sum(y, { axis: 0, out: vector }), [x])],
    ['INVALID_DTYPE', /^mean: the dtype of x/, () => mean(ids)],
  ])('%s: %s', (code, message, call) => {
    const before = heldBytes(ctx);
    expect(call).toThrow(wgopsError(code, message));
    expect(heldBytes(ctx)).toBe(before);
  });
});
