import { add, customGradient, grad, mapTensors, stopGradient, sumTo, valueAndGradAsync, vjp } from '@wgops/core';
import { valuesOf } from '@wgops/testing';
import { contextForTests, wgopsError } from '@wgops/testing/vitest';
import { afterEach, describe, expect, onTestFinished, test } from 'vitest';
import { maskOf, scattered, storedAs } from '../conformance/patterns.js';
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
import { sortOperator } from '../src/kernel.js';
import { arraysOf, scopeForEachTest } from './support.js';

describe.each(['cpu', 'webgpu'])('on %s', async (name) => {
  const ctx = await contextForTests(name);
  const run = scopeForEachTest(ctx);
  const live = () => ctx.memory().liveBytes;

  test.each([
    ['coo', [50, 70]],
    ['csr', [50, 70]],
    ['csr', [3, 50, 70]],
  ])('maskAs on %s %j allocates only its values', async (layout, shape) => {
    const [mask, x] = await run(() => [maskOf(ctx, layout, storedAs(layout, scattered(shape, 99))), ctx.zeros(shape)]);
    const before = live();
    ctx.resetPeakMemory();
    const masked = maskAs(x, mask);
    expect(ctx.memory().peakBytes - before).toBe(4 * 99);
    for (const part of ['indices', 'crows', 'cols']) expect(masked[part]).toBe(mask[part]);
    masked.values.dispose();
    expect(masked.disposed).toBe(true);
    expect(live()).toBe(before);
  });
});

// Handles are counted above the back ends, so one stands for both.
describe('lifetimes', async () => {
  const ctx = await contextForTests('cpu');
  const run = scopeForEachTest(ctx);
  const live = () => ctx.memory().liveBytes;
  afterEach(() => ctx.sync());

  /** [[2, 1, 0], [0, 0, 3]], with row 0 out of order. */
  const makeCsr = () => ctx.scope(() => csrTensor([0, 2, 3], [1, 0, 2], ctx.tensor([1, 2, 3], [3]), [2, 3]));
  const makeCoo = () =>
    ctx.scope(() =>
      cooTensor(
        [
          [0, 0, 1],
          [1, 0, 2],
        ],
        ctx.tensor([1, 2, 3], [3]),
        [2, 3],
      ),
    );
  const makeDense = () => ctx.tensor([1, 2, 3, 4, 5, 6], [2, 3]);

  test('a constructor shares the values and copies the indices, and the caller may free both', async () => {
    const [indices, values] = [ctx.tensor([2, 0], [1, 2], 'i32'), ctx.tensor([5, 7], [2])];
    const a = await run(() => cooTensor(indices, values, [3]));
    add(values, values, { out: values });
    add(indices, indices, { out: indices });
    indices.dispose();
    values.dispose();
    expect(await valuesOf(await run(() => toDense(a)))).toEqual([14, 0, 10]);
  });

  describe.each([
    ['COO', makeCoo],
    ['CSR', makeCsr],
  ])('in %s', (_, make) => {
    test('indices outlive the tensor that they came with, and go with the last', async () => {
      const x = await run(makeDense);
      const before = live();
      const mask = make();
      const masked = maskAs(x, mask);
      const flipped = transpose(masked);
      mask.dispose();
      expect(await valuesOf(await run(() => toDense(masked)))).toEqual([1, 2, 0, 0, 0, 6]);
      masked.dispose();
      expect(await valuesOf(await run(() => toDense(flipped)))).toEqual([1, 0, 2, 0, 0, 6]);
      flipped[Symbol.dispose]();
      flipped.dispose();
      expect(live()).toBe(before + 2 * x.byteLength);
    });

    test('a scope frees what is not returned or kept, and nothing of a pattern from outside', async () => {
      const outer = await run(make);
      let kept = outer;
      let dropped = outer;
      const returned = ctx.scope(() => {
        [kept, dropped] = [ctx.keep(make()), softmax(outer)];
        return { nested: [outer.withValues(ctx.tensor([4, 5, 6], [3]))] };
      });
      expect([kept, dropped, returned.nested[0]].map(({ disposed }) => disposed)).toEqual([false, true, false]);
      expect(await valuesOf(await run(() => toDense(kept)))).toEqual([2, 1, 0, 0, 0, 3]);
      expect((await valuesOf((await run(() => softmax(outer))).values))[2]).toBe(1);
      kept.dispose();
      returned.nested[0].dispose();
    });

    test('a forward pass sorts no columns, and a loop sorts only in its first step', async () => {
      const [mask, x, b] = await run(() => [make(), makeDense(), ctx.zeros([3, 4])]);
      let sorts = 0;
      const kernel = sortOperator.select(ctx, { dtype: 'i32', layout: 'coo' });
      const counting = (call) => {
        sorts++;
        kernel.run(call);
      };
      onTestFinished(sortOperator.register({ ...kernel, run: counting }));
      const loss = ([w, own]) => sumTo(matmul(softmax(maskAs(w, mask)), own), []);
      ctx.scope(() => void loss([x, b]));
      // Two to find the repeats, and in COO one for the rows.
      expect(sorts).toBe(mask.layout === 'coo' ? 3 : 2);
      const step = () => ctx.scope(() => void [grad(loss)([x, b]), transpose(mask)]);
      step();
      const after = [sorts, live()];
      step();
      expect([sorts, live()]).toEqual(after);
    });

    // biome-ignore format: a table
    test.each([
      ['maskAs',       [2, 3], (x) => maskAs(x, make()).values,                        [2, 1, 0, 0, 0, 3]],
      ['toDense',      [3],    (x) => toDense(make().withValues(x)),                   [2, 1, 6]],
      ['matmul',       [3],    (x) => matmul(make(), x),                               [2, 1, 6]],
      ['maskedMatmul', [2, 1], (x) => maskedMatmul(x, ctx.tensor([1, 2, 3], [1, 3]), make()).values, [4, 9]],
      ['softmax',      [3],    (x) => softmax(make().withValues(x)).values,            [-0.25, 0.25, 0]],
    ])('the pullback of %s holds a pattern that nothing else does', async (_, shape, f, expected) => {
      const { output, pullback } = await run(() => vjp(f, [ctx.zeros(shape)]));
      output.dispose();
      const [dx] = await run(() => pullback(ctx.tensor([1, 2, 3, 4, 5, 6].slice(0, output.size), output.shape)));
      expect(await valuesOf(dx)).toEqual(expected);
    });

    test('the gradient of a sparse input is sparse, on its pattern, even once the input has gone', async () => {
      const a = make();
      const { pullback } = await run(() => vjp(({ weight }) => add(weight.values, weight.values), [{ weight: a }]));
      a.dispose();
      const [{ weight }] = await run(() => pullback(ctx.tensor([1, 2, 3], [3])));
      pullback.dispose();
      expect(weight.layout).toBe(a.layout);
      expect(await valuesOf(await run(() => toDense(weight)))).toEqual([4, 2, 0, 0, 0, 6]);
    });

    test('a cotangent must be on the pattern of the result', async () => {
      const [a, other] = await run(() => [make(), make()]);
      const { pullback } = await run(() => vjp((own) => softmax(own), [a]));
      expect(() => pullback(other)).toThrow(wgopsError('INVALID_ARGUMENT', /shares the indices of/));
      const [gradient] = await run(() => pullback(undefined));
      expect(await arraysOf(gradient)).toEqual({ ...(await arraysOf(a)), values: [0, 0, 0] });
    });

    test('a custom gradient takes and gives sparse tensors', async () => {
      const twice = (a) => a.withValues(add(a.values, a.values));
      const custom = customGradient({ name: 'custom', forward: (a) => ({ output: a }), backward: (g) => [twice(g)] });
      const gradient = await run(() => grad((a) => sumTo(toDense(custom(a)), []))(make()));
      expect(await valuesOf(gradient.values)).toEqual([2, 2, 2]);
    });

    test("mapTensors keeps the pattern, and takes nothing from another tensor's", async () => {
      const [a, other] = await run(() => [make(), transpose(make())]);
      const mapped = await run(() => mapTensors(a, () => other.values));
      a.dispose();
      mapped.dispose();
      expect(await valuesOf(await run(() => toDense(other)))).toEqual([2, 0, 1, 0, 0, 3]);
      await expect(run(() => mapTensors(other, makeDense))).rejects.toEqual(wgopsError('INVALID_SHAPE', /new values/));
    });

    test.each(Object.entries({ coalesce, toCoo, toCsr }))(
      '%s outlasts the scope that it is called in',
      async (_, convert) => {
        const [pending] = ctx.scope(() => [convert(make())]);
        const result = await run(() => pending);
        expect(await valuesOf(await run(() => toDense(result)))).toEqual([2, 1, 0, 0, 0, 3]);
      },
    );

    test('rearranging a tensor over and over does not pile patterns up on the first', async () => {
      let current = (await run(make)).withValues(await run(() => ctx.tensor([1, 2, 3], [3])));
      const sizes = [];
      for (let round = 0; round < 24; round++) {
        const next = await [transpose, toCoo, transpose, toCsr][round % 4](current);
        current.dispose();
        current = next;
        sizes.push(live());
      }
      expect(sizes.slice(-8)).toEqual(sizes.slice(8, 16));
      expect(await valuesOf(await run(() => toDense(current)))).toEqual([2, 1, 0, 0, 0, 3]);
      current.dispose();
    });

    test('a conversion that waits reads its input as it was at the call', async () => {
      const [a, x] = await run(() => [make(), makeDense()]);
      const pending = Promise.all([coalesce(a), toCoo(x)]);
      for (const tensor of [a.values, x]) add(tensor, tensor, { out: tensor });
      const [merged, converted] = await run(() => pending);
      expect(await valuesOf(merged.values)).toEqual([2, 1, 3]);
      expect(await valuesOf(converted.values)).toEqual([1, 2, 3, 4, 5, 6]);
    });

    test('an asynchronous gradient leaves no intermediate pattern behind', async () => {
      const [x, mask] = await run(() => [makeDense(), make()]);
      const loss = async (own) => sumTo(transpose(await toCsr(maskAs(own, mask))).values, []);
      const { grad: dx } = await run(() => valueAndGradAsync(loss)(x));
      expect(await valuesOf(dx)).toEqual([1, 1, 0, 0, 0, 1]);
    });

    test('each operator writes to out, which stays the caller’s', async () => {
      const [a, x, values, dense] = await run(() => [make(), makeDense(), ctx.zeros([3]), ctx.zeros([2, 3])]);
      const after = async (out, work) => {
        ctx.scope(() => void work({ out }));
        return valuesOf(out);
      };
      const ones = await run(() => ctx.tensor(new Array(9).fill(1), [3, 3]));
      expect(await after(values, (options) => maskAs(x, a, options))).toEqual([2, 1, 6]);
      expect(await after(values, (options) => maskedMatmul(x, ones, a, options))).toEqual([6, 6, 15]);
      expect(await after(values, (options) => softmax(a.withValues(values), options))).toEqual([0.5, 0.5, 1]);
      expect(await after(dense, (options) => matmul(a, ones, options))).toEqual([3, 3, 3, 3, 3, 3]);
      expect(await after(dense, (options) => toDense(a, options))).toEqual([2, 1, 0, 0, 0, 3]);
    });
  });

  test('stopGradient gives a handle on indices that outlives the tensor', async () => {
    const cols = await run(() => ctx.scope(() => stopGradient(makeCsr().cols)));
    expect(await valuesOf(cols)).toEqual([1, 0, 2]);
  });
});
