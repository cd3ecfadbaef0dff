import { add, type Context, cast, createContext, grad, sumTo, type Tensor, vjp } from '@wgops/core';
import { cachedTensor, defineShader, dispatch, isWarmingUp, Structure, writes } from '@wgops/core/kernel';
import { valuesOf } from '@wgops/testing';
import { wgopsError } from '@wgops/testing/vitest';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { multiply } from './multiply.js';
import { unary } from './support.js';

let ctx: Context;

function openEach(backend): void {
  beforeEach(async () => {
    ctx = await createContext({ backend });
  });
  afterEach(() => ctx.dispose());
}

const gradientOfSquares = grad((x: Tensor<'f32'>) => sumTo(multiply(x, x), []));

describe.each(['cpu', 'webgpu'])('a warm-up on %s', (backend) => {
  openEach(backend);

  test('writes to no tensor, and spoils no pullback that saved one', async () => {
    const x = ctx.tensor([1, 2], [2]);
    const { pullback } = vjp((y) => multiply(y, y), [x]);
    const fill = unary('fill', backend, () => {});
    await ctx.warmUp(() => {
      add(x, x, { out: x });
      fill(x, x);
    });
    expect(await valuesOf(x)).toEqual([1, 2]);
    expect(await valuesOf(pullback(ctx.tensor([1, 1], [2]))[0])).toEqual([2, 4]);
  });

  test('frees all that it makes, even what is kept, and leaves the peak alone', async () => {
    const x = ctx.tensor([1, 2], [2]);
    const before = ctx.memory();
    let kept: Tensor;
    await ctx.warmUp(() => {
      kept = ctx.keep(gradientOfSquares(add(x, ctx.zeros([2]))));
      ctx.zeros([2 ** 20]);
    });
    expect(ctx.memory()).toEqual(before);
    await expect(kept.read()).rejects.toThrow(wgopsError('DISPOSED'));
  });

  test('leaves nothing in the cache or in a structure for a call that follows at once', async () => {
    const x = ctx.tensor([1, 2], [2]);
    const structure = new Structure(ctx, [ctx.zeros([1])]);
    const remembered = () => [
      cachedTensor(ctx, 'key', () => add(x, x)),
      structure.derive('key', () => ({ twice: add(x, x) })).twice,
    ];
    const warming = ctx.warmUp(remembered);
    expect((await Promise.all(remembered().map(valuesOf))).flat()).toEqual([2, 4, 2, 4]);
    await warming;
  });

  test('is known to be running only inside its callback', async () => {
    const seen = [];
    const warming = ctx.warmUp(() => seen.push(isWarmingUp(ctx)));
    expect([...seen, isWarmingUp(ctx)]).toEqual([true, false]);
    await warming;
  });

  test.each([
    ['a bad call', (x) => add(x, ctx.zeros([3])), wgopsError('INVALID_SHAPE', /^add/)],
    ['freeing an older tensor', (x) => x.dispose(), wgopsError('INVALID_ARGUMENT', /^dispose: .*older tensor/)],
    ['taking a buffer', (x) => x.buffer, wgopsError('INVALID_ARGUMENT', /^buffer: a warm-up/)],
    ['waiting', async (x) => add(x, x), wgopsError('INVALID_ARGUMENT', /^warmUp: .*promise/)],
  ])('rejects for %s, and the context works on', async (_, work, error) => {
    const x = ctx.tensor([1, 2], [2]);
    await expect(ctx.warmUp(() => work(x))).rejects.toThrow(error);
    expect(ctx.memory().liveBytes).toBe(8);
    expect(await valuesOf(add(x, x))).toEqual([2, 4]);
  });

  test('refuses reads, and another warm-up inside it', async () => {
    let inner: Promise<PromiseSettledResult<unknown>[]>;
    await ctx.warmUp(() => {
      inner = Promise.allSettled([ctx.zeros([1]).read(), ctx.warmUp(() => {})]);
    });
    expect((await inner).map(({ reason }) => reason)).toEqual([
      wgopsError('INVALID_ARGUMENT', /^read: a warm-up/),
      wgopsError('INVALID_ARGUMENT', /^warmUp: a warm-up/),
    ]);
  });
});

describe('a warm-up on WebGPU', () => {
  openEach('webgpu');
  const step = () => cast(gradientOfSquares(ctx.tensor([1, 2], [2])), 'f16');

  test('allocates and submits nothing, and leaves the real calls nothing to compile, forward or backward', async () => {
    const { device } = ctx;
    const spies = [vi.spyOn(device, 'createBuffer'), vi.spyOn(device, 'createCommandEncoder')];
    await ctx.warmUp(step);
    for (const spy of spies) expect(spy).not.toHaveBeenCalled();
    const parse = vi.spyOn(device, 'createShaderModule');
    expect(await valuesOf(step())).toEqual([2, 4]);
    expect(parse).not.toHaveBeenCalled();
  });

  test('compiles each shader once, however many warm-ups want it', async () => {
    const compile = vi.spyOn(ctx.device, 'createComputePipelineAsync');
    await Promise.all([ctx.warmUp(step), ctx.warmUp(step)]);
    await ctx.warmUp(step);
    const labels = compile.mock.calls.map(([{ label }]) => label);
    expect(labels.length).toBeGreaterThan(2);
    expect(labels).toEqual([...new Set(labels)]);
  });

  test('lets other calls go on, and one that needs its shader waits without blocking', async () => {
    const x = ctx.tensor([1, 2], [2]);
    await add(x, x).read();
    const blocking = vi.spyOn(ctx.device, 'createComputePipeline');
    let finish: () => void;
    const held = new Promise((resolve) => {
      finish = resolve;
    });
    const compile = ctx.device.createComputePipelineAsync.bind(ctx.device);
    const spy = vi.spyOn(ctx.device, 'createComputePipelineAsync');
    spy.mockImplementation((descriptor) => held.then(() => compile(descriptor)));
    const warming = ctx.warmUp(step);
    await vi.waitUntil(() => spy.mock.calls.length > 0, { timeout: 60_000 });
    expect(await valuesOf(add(x, x))).toEqual([2, 4]);
    const early = valuesOf(step());
    finish();
    await warming;
    expect(await early).toEqual([2, 4]);
    expect(blocking).not.toHaveBeenCalled();
  });

  test('generates a shader only after its callback, and names the operator whose shader does not compile', async () => {
    const declare = vi.fn(() => ({ bindings: { out: writes('f32') }, uniforms: {}, threads: 1, main: 'nonsense;' }));
    const shader = defineShader('nonsense', declare);
    const broken = unary('broken', 'webgpu', ({ context, outputs }) => {
      dispatch(context, shader(), { bindings: outputs, uniforms: {}, groups: 1 });
    });
    const warming = ctx.warmUp(() => broken(ctx.zeros([1])));
    expect(declare).not.toHaveBeenCalled();
    await expect(warming).rejects.toThrow(wgopsError('DEVICE_ERROR', /^broken: .*nonsense/s));
    await ctx.sync();
  });

  test.each([
    ['DEVICE_LOST', () => ctx.device.destroy()],
    ['DISPOSED', () => ctx.dispose()],
  ])('rejects with %s if the device goes while it compiles', async (code, end) => {
    const compile = ctx.device.createComputePipelineAsync.bind(ctx.device);
    vi.spyOn(ctx.device, 'createComputePipelineAsync').mockImplementationOnce((descriptor) => {
      queueMicrotask(end);
      return compile(descriptor);
    });
    await expect(ctx.warmUp(step)).rejects.toThrow(wgopsError(code, /^warmUp/));
  });
});
