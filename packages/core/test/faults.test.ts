import { add, type Context, createContext, vjp } from '@wgops/core';
import {
  cachedTensor,
  defineShader,
  dispatch,
  loadElements,
  raiseFault,
  reads,
  storeElements,
  writes,
} from '@wgops/core/kernel';
import { valuesOf } from '@wgops/testing';
import { requestDefaultDevice } from '@wgops/testing/targets';
import { contextForTests, wgopsError } from '@wgops/testing/vitest';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { unary } from './support.js';

/** An operator whose kernel is one thread running `main`, with `change` applied to its launch. */
function shaderOperator(name, main, { fault, change } = {}) {
  const shader = defineShader(name, () => ({
    bindings: { x: reads('f32'), out: writes('f32') },
    uniforms: { size: 'u32' },
    threads: 1,
    fault,
    main,
  }));
  return unary(name, 'webgpu', ({ context, inputs: { x }, outputs: { out } }) => {
    dispatch(context, shader(), { bindings: { x, out }, uniforms: { size: x.size }, groups: x.size, ...change?.(x) });
  });
}

const negative = (at) => ({ code: 'INVALID_ARGUMENT', detail: `x[${at}] is negative` });
const ROOTS = {
  webgpu: shaderOperator('root', 'if (x[group] < 0.0) { raiseFault(group, 0u); }\nout[group] = sqrt(x[group]);', {
    fault: negative,
  }),
  cpu: unary('root', 'cpu', ({ context, inputs: { x }, outputs: { out } }) => {
    const at = loadElements(x).findIndex((value) => value < 0);
    if (at >= 0) raiseFault(context, negative(at).code, negative(at).detail);
    storeElements(out, loadElements(x).map(Math.sqrt));
  }),
};

/** Queues `cause` between two sound calls, and checks that only what depends on it is lost. */
async function expectContained(ctx, cause, error, { flush = false } = {}) {
  const x = ctx.tensor([1, 2], [2]);
  const before = add(x, x);
  const faulty = cause(x);
  const dependent = add(faulty, faulty);
  const after = add(before, x);
  if (flush) ctx.flush();
  await expect(ctx.sync()).rejects.toThrow(error);
  await expect(faulty.read()).rejects.toThrow(error);
  await expect(dependent.read()).rejects.toThrow(error);
  expect([await valuesOf(before), await valuesOf(after)].flat()).toEqual([2, 4, 3, 6]);
  faulty.dispose();
  dependent.dispose();
  // It is reported once.
  await ctx.sync();
}

describe.each(['cpu', 'webgpu'])("a kernel's fault on %s", async (target) => {
  const ctx = await contextForTests(target);
  const root = ROOTS[target];
  const bad = () => root(ctx.tensor([4, -1], [2]));
  const error = wgopsError('INVALID_ARGUMENT', /^root: x\[1\] is negative$/);

  test('spoils only what was computed from it', async () => {
    await expectContained(ctx, bad, error);
    expect(await valuesOf(root(ctx.tensor([4, 16], [2])))).toEqual([2, 4]);
  });

  test('is told from those of the other calls in its batch, however many there are', async () => {
    const [sound, unsound] = [ctx.tensor([4, 9], [2]), ctx.tensor([4, -1], [2])];
    for (const count of [3, 500, 3]) {
      const results = Array.from({ length: count }, (_, at) => root(at % 3 === 1 ? unsound : sound));
      const outcomes = await Promise.all(results.map((result) => valuesOf(result).catch((fault) => fault)));
      expect(outcomes).toEqual(results.map((_, at) => (at % 3 === 1 ? error : [2, 3])));
      await expect(ctx.sync()).rejects.toThrow(error);
    }
  });

  test('reaches gradients, and ends when its tensor is overwritten', async () => {
    const x = ctx.tensor([1, 2], [2]);
    const faulty = bad();
    await expect(
      vjp((y) => y, [x])
        .pullback(faulty)[0]
        .read(),
    ).rejects.toThrow(error);
    expect(await valuesOf(add(x, x, { out: faulty }))).toEqual([2, 4]);
    await expect(ctx.sync()).rejects.toThrow(error);
  });

  test('does not stay in the cache', async () => {
    await expect(cachedTensor(ctx, 'key', bad).read()).rejects.toThrow(error);
    await expect(ctx.sync()).rejects.toThrow(error);
    expect(await valuesOf(cachedTensor(ctx, 'key', () => ctx.zeros([1])))).toEqual([0]);
  });
});

describe('on WebGPU', () => {
  let ctx: Context;
  beforeEach(async () => {
    ctx = await createContext({ backend: 'webgpu' });
  });
  afterEach(() => {
    vi.restoreAllMocks();
    ctx.dispose();
  });

  describe.each([false, true])('with an early flush: %s', (flush) => {
    test('a failed allocation is contained, and its buffer is not reused', async () => {
      // No driver here runs out on demand. An impossible size gives the same invalid buffer, and we relabel its error.
      const { device } = ctx;
      const [create, pop] = [device.createBuffer.bind(device), device.popErrorScope.bind(device)];
      const exhaust = () => {
        vi.spyOn(device, 'createBuffer').mockImplementationOnce(({ size, usage }) =>
          Object.defineProperty(create({ size: 2 ** 45, usage }), 'size', { value: size }),
        );
        vi.spyOn(device, 'popErrorScope').mockImplementationOnce(() => pop().then(() => ({ message: 'no room' })));
        return ctx.zeros([5000]);
      };
      await expectContained(ctx, exhaust, wgopsError('OUT_OF_MEMORY', /^zeros: .*no room/), { flush });
      const again = [ctx.zeros([5000]), ctx.zeros([5000])];
      expect(await valuesOf(add(...again))).toEqual(new Array(5000).fill(0));
    });

    test('a shader that does not compile is contained, each time', async () => {
      const broken = shaderOperator('broken', 'out[group] = nonsense;');
      const error = wgopsError('DEVICE_ERROR', /^broken: .*nonsense/s);
      await expectContained(ctx, broken, error, { flush });
      await expectContained(ctx, broken, error, { flush });
    });

    test('a fault that cannot be described is still contained', async () => {
      const raising = shaderOperator('raising', 'raiseFault(7u, 8u);', { fault: () => JSON.parse('{') });
      await expectContained(ctx, raising, wgopsError('DEVICE_ERROR', /^raising: .*\(7, 8\).*SyntaxError/), { flush });
    });

    test('a wrapped buffer that its owner destroyed is contained', async () => {
      const buffer = ctx.device.createBuffer({ size: 8, usage: 0x80 });
      buffer.destroy();
      const use = (x) => add(x, ctx.wrap(buffer, [2]));
      await expectContained(ctx, use, wgopsError('DEVICE_ERROR', /^add: .*destroyed/s), { flush });
    });
  });

  test.each([
    [/out is written, so no other binding may share/, (x) => ({ bindings: { x, out: x } })],
    [/out must be a tensor/, (x) => ({ bindings: { x } })],
    [/size must be a number/, () => ({ uniforms: {} })],
    [/groups must be an integer/, () => ({ groups: 0.5 })],
    [/groups must be an integer from 0 to 4294836225/, () => ({ groups: 2 ** 32 })],
  ])('a bad launch throws at once: %s', async (message, change) => {
    const x = ctx.tensor([1, 2], [2]);
    const before = add(x, x);
    const copy = shaderOperator('copy', 'out[group] = x[group];', { change });
    expect(() => copy(x)).toThrow(wgopsError('INVALID_ARGUMENT', message));
    expect(ctx.memory().liveBytes).toBe(16);
    expect(await valuesOf(before)).toEqual([2, 4]);
  });

  test('a lost device rejects pending reads, later ones and every sync', async () => {
    const x = ctx.tensor([1], [1]);
    await ctx.sync();
    const pending = add(x, x).read();
    ctx.device.destroy();
    for (const work of [pending, ctx.sync(), x.read(), add(x, x).read(), ctx.sync()].map((p) => p.catch((e) => e))) {
      expect(await work).toEqual(wgopsError('DEVICE_LOST', /make a new context/));
    }
  });

  test('sync rejects on a lost device before the loss is announced', async () => {
    // As in Firefox, where `onSubmittedWorkDone` resolves first.
    const device = await requestDefaultDevice();
    Object.defineProperty(device, 'lost', { value: new Promise(() => {}) });
    const late = await createContext({ device });
    await Promise.all([late.sync(), late.sync()]);
    device.destroy();
    await expect(late.sync()).rejects.toThrow(wgopsError('DEVICE_LOST', /^sync: .*make a new context/));
    late.dispose();
  });

  test('disposing of the context rejects pending reads and syncs by name', async () => {
    const x = ctx.tensor([1], [1]);
    const pending = Promise.allSettled([add(x, x).read(), ctx.sync()]);
    ctx.dispose();
    expect((await pending).map(({ reason }) => reason)).toEqual([wgopsError('DISPOSED'), wgopsError('DISPOSED')]);
  });
});
