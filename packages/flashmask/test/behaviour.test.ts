// What every variant promises beside its values: the same bits, reuse, linear memory, and the caller's tensors.
import { add, vjp } from '@wgops/core';
import { flashmaskAttention, flashmaskBackward, flashmaskForward, masks, prepareMask } from '@wgops/flashmask';
import { forwardOperator, planOperator } from '@wgops/flashmask/kernel';
import { heldBytes, normals, withSplitLaunches } from '@wgops/testing';
import { contextForTests } from '@wgops/testing/vitest';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { problemOf, runAttention } from '../conformance/case.js';
import { causal, FORMATS, masked, randomRecords } from '../conformance/hiding.js';

const contexts = { cpu: await contextForTests('cpu'), webgpu: await contextForTests('webgpu') };
const kernels = Object.entries(contexts).flatMap(([backend, context]) =>
  forwardOperator.kernelsFor(context).flatMap((kernel) => (kernel.obstacle?.(context) ? [] : { ...kernel, backend })),
);

afterEach(() => vi.restoreAllMocks());

describe.each(kernels)('the $variant variant', ({ backend, variant, dtypes }) => {
  const ctx = contexts[backend];
  const random = (length, seed, dtype = 'f16') => ctx.tensor(normals(length * 16, seed), [1, length, 1, 16], dtype);
  const operands = (length, dtype = 'f16') => [0, 1, 2, 3].map((seed) => random(length, seed, dtype));
  const bitsOf = (work) => Promise.all(ctx.scope(() => Object.values(work()).map((tensor) => tensor?.readBits())));

  function step([q, k, v, dOut], options) {
    const { output, pullback } = vjp((...inputs) => flashmaskAttention(...inputs, { ...options, variant }), [q, k, v]);
    return [output, ...pullback(dOut)];
  }

  test.each([
    ['training', { queryLength: 300 }],
    ['decoding', { queryLength: 3, keyLength: 1500 }],
    ['training with a bias', { batch: 2, queryLength: 140, bias: { shape: [1, 1, 1] } }],
    [
      'a paged cache',
      { queryLength: 3, keyLength: 1536, keyLengths: [700], pageSize: 16, hide: causal, only: ['out'] },
    ],
  ])('gives the same bits on every run of %s, whatever the pool holds', async (_, scenario) => {
    const hide = masked(randomRecords(FORMATS[3]));
    const testCase = {
      dtype: 'f16',
      queryHeads: 4,
      keyHeads: 1,
      sink: [0, 1, 2, 3],
      dLse: 'random',
      hide,
      ...scenario,
    };
    const problem = problemOf(testCase);
    const run = () => bitsOf(() => runAttention(ctx, testCase, problem, variant));
    const first = await run();
    for (const filler of [Number.NaN, 1e30]) {
      const sizes = Array.from({ length: 96 }, (_, at) => Math.round(2 ** (4 + at / 8)));
      ctx.scope(() => void sizes.map((size) => ctx.tensor(new Float32Array(size).fill(filler), [size])));
      expect(await run()).toEqual(first);
    }
  });

  test('takes memory in proportion to the length, and gives it all back', async () => {
    const peaks = [];
    for (const length of [1024, 4096]) {
      const [{ liveBytes }, held] = [ctx.memory(), heldBytes(ctx)];
      ctx.resetPeakMemory();
      ctx.scope(() => void step(operands(length), { mask: masks.slidingWindow(length, 4) }));
      await ctx.sync();
      const after = ctx.memory();
      expect(heldBytes(ctx)).toBe(held);
      peaks.push(after.peakBytes - liveBytes);
    }
    expect(peaks[1] / peaks[0]).toBeLessThan(4.2);
  });

  if (backend === 'webgpu') {
    test('gives the same bits when its launches are cut up for a watchdog', async () => {
      const run = () => step(operands(300), { mask: masks.causalDocument([100, 200]) });
      expect(await bitsOf(() => withSplitLaunches(ctx, run))).toEqual(await bitsOf(run));
    });

    test('compiles nothing for a new length, mask or scale', async () => {
      await bitsOf(() => step(operands(130), { mask: masks.causalDocument([100, 30]) }));
      const compile = vi.spyOn(ctx.device, 'createShaderModule');
      await bitsOf(() => step(operands(7), { mask: masks.causal(7), scale: 2 }));
      await bitsOf(() => step(operands(515), { mask: masks.slidingWindow(515, 9) }));
      expect(compile).not.toHaveBeenCalled();
    });
  }

  test("writes to the caller's tensors what it would have returned, even over an input", async () => {
    const options = { causal: true, variant };
    const expected = await bitsOf(() => step(operands(37), options));
    const written = await bitsOf(() => {
      const [q, k, v, dOut] = operands(37);
      const [out, dk, dv] = operands(37);
      const lse = ctx.zeros([1, 1, 37]);
      flashmaskForward(q, k, v, { ...options, out: { out, lse } });
      flashmaskBackward({ q, k, v, out, lse, dOut }, { ...options, out: { dq: dOut, dk, dv } });
      expect(flashmaskAttention(q, k, v, { ...options, out: q })).toBe(q);
      return [q, dOut, dk, dv];
    });
    expect(written).toEqual(expected);
  });

  test('in bf16, gives the gradients of autodiff from explicit passes that keep outLow', async () => {
    const options = { causal: true, variant };
    const explicit = await bitsOf(() => {
      const [q, k, v, dOut] = operands(37, 'bf16');
      const outLow = ctx.zeros(q.shape, 'bf16');
      const { out, lse } = flashmaskForward(q, k, v, { ...options, out: { outLow } });
      return { out, ...flashmaskBackward({ q, k, v, out, lse, outLow, dOut }, options) };
    });
    expect(explicit).toEqual(await bitsOf(() => step(operands(37, 'bf16'), options)));
  });

  test('gives the same gradient when it is the only one wanted', async () => {
    // Rounding to a half would hide most differences.
    const dtype = dtypes.includes('f32') ? 'f32' : 'f16';
    const [, ...all] = await bitsOf(() => step(operands(37, dtype), {}));
    const alone = await bitsOf(() => {
      const [q, k, v, dOut] = operands(37, dtype);
      return [q, k, v].map((input, at, inputs) => {
        const attend = (traced) => flashmaskAttention(...inputs.with(at, traced), { variant });
        return vjp(attend, [input]).pullback(dOut)[0];
      });
    });
    expect(alone).toEqual(all);
  });
});

describe.each(Object.values(contexts))('plans on $backend', (ctx) => {
  const x = ctx.tensor(normals(160, 0), [1, 10, 1, 16], 'f16');
  const train = (options) => ctx.scope(() => void vjp((q) => flashmaskAttention(q, x, x, options), [x]).pullback(x));
  const tensorOf = (mask) => ctx.tensor(mask.rowIndices(), mask.shape, 'i32');
  const documents = () => masks.causalDocument([4, 6]);

  test.each([
    ['a Mask', 1, () => ({ mask: documents() })],
    ['a window', 1, () => ({ windowSize: 3 })],
    ['a prepared mask', 1, () => ({ mask: prepareMask(tensorOf(documents()), { causal: true }) })],
    ['a tensor', 3, () => ({ mask: tensorOf(documents()), causal: true })],
  ])('three steps with %s build %i', async (_, builds, makeOptions) => {
    const build = vi.spyOn(planOperator, 'run');
    const options = makeOptions();
    for (let done = 0; done < 3; done++) train(options);
    await ctx.sync();
    expect(build).toHaveBeenCalledTimes(builds);
  });

  test('a new mask at every step does not grow the cache for ever', async () => {
    const cachedAfter = (steps) => {
      for (let done = 0; done < steps; done++) prepareMask(documents(), { context: ctx }).dispose();
      return ctx.memory().cachedBytes;
    };
    expect(cachedAfter(70)).toBe(cachedAfter(10));
    await ctx.sync();
  });

  test('a prepared mask and a pullback keep the mask as it was, and a plain call sees it change', async () => {
    const mask = tensorOf(documents());
    const attend = (given) => flashmaskAttention(x, x, x, { mask: given, causal: true }).read();
    const gradient = (given) => vjp((q) => flashmaskAttention(q, x, x, { mask: given, causal: true }), [x]).pullback;
    const [prepared, pullback] = [prepareMask(mask, { causal: true }), gradient(mask)];
    add(mask, ctx.tensor([10], [], 'i32'), { out: mask });
    expect(await attend(prepared)).toEqual(await attend(documents()));
    expect(await pullback(x)[0].read()).toEqual(await gradient(documents())(x)[0].read());
    expect(await attend(mask)).toEqual(await attend(masks.causal(10)));
  });
});
