// The runtime on the mock driver, whose counters show what a GPU's results cannot.
import { setTimeout } from 'node:timers/promises';
import { add, type Context, createContext, sumTo } from '@wgops/core';
import { backendOf, defineShader, dispatch, Operator, scratch, wgsl, writes } from '@wgops/core/kernel';
import { valuesOf } from '@wgops/testing';
import { temporaryFolder, wgopsError } from '@wgops/testing/vitest';
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { DRIVER_SYMBOLS } from '../src/driver.js';
import { openCuda, pointerOf, wrapPointer } from '../src/index.js';
import { buildMock } from './mock/index.js';

const MIB = 2 ** 20;
const mock = buildMock(temporaryFolder());
Object.assign(process.env, mock.env);

let ctx: Context;

async function open(options) {
  const context = await createContext({ backend: await openCuda(options) });
  onTestFinished(() => context.dispose());
  return context;
}

/** The driver's functions that `work` calls, with how often, and how often it made the host wait. */
function callsOf(work) {
  const names = [...Object.keys(DRIVER_SYMBOLS), 'cublasLtMatmulAlgoGetHeuristic', 'waits'];
  const before = names.map((name) => mock.get(name));
  work();
  return Object.fromEntries(names.map((name, at) => [name, mock.get(name) - before[at]]).filter(([, count]) => count));
}

/** Runs `kernel` as an operator's. */
function run(kernel, out = { shape: [1], dtype: 'u32' }) {
  const own = {
    backend: 'cuda',
    dtypes: ['u32'],
    variant: 'own',
    run: (call) => kernel(backendOf(ctx), call.outputs.out),
  };
  return new Operator({ name: 'own', kernels: [own] }).run(ctx, { dtype: 'u32', inputs: {}, outputs: { out } }).out;
}

const raising = defineShader('raising', () => ({
  bindings: { out: writes('u32') },
  uniforms: { code: 'u32' },
  threads: 1,
  fault: (a, b) => ({ code: 'INVALID_ARGUMENT', detail: `${a} and ${b}` }),
  main: wgsl`out[0] = 5u; if (params.code > 0u) { raiseFault(params.code, 9u); }`,
}));
const raise = (...codes) =>
  run((_, out) => {
    for (const code of codes) dispatch(ctx, raising({}), { bindings: { out }, uniforms: { code }, groups: 1 });
  });

beforeEach(async () => {
  ctx = await open();
});
afterEach(() => vi.useRealTimers());

describe('the pool', () => {
  test('lets a small call be one call of the driver', () => {
    const x = ctx.zeros([100]);
    add(x, x).dispose();
    expect(callsOf(() => add(x, x).dispose())).toEqual({ cuLaunchKernel: 1 });
  });

  test('never waits in a loop, whatever its lengths, and holds a bounded amount', () => {
    const calls = callsOf(() => {
      for (let step = 1; step <= 300; step++) run((_, out) => scratch(ctx, [step * 20_011], out.dtype)).dispose();
    });
    expect(Object.keys(calls).sort()).toEqual(['cuMemAllocFromPoolAsync', 'cuMemFreeAsync']);
    expect(ctx.memory().reservedBytes).toBeLessThan(300 * MIB);
  });

  test('gives up its idle blocks for a tensor that needs their room', async () => {
    mock.setForTest('memoryBytes', 40 * MIB);
    ctx.scope(() => [1, 2, 3].forEach(() => void ctx.zeros([3 * MIB])));
    ctx.zeros([9 * MIB]);
    expect(() => ctx.zeros([2 * MIB])).toThrow(wgopsError('OUT_OF_MEMORY', /^zeros: .* 8388608 bytes do not fit/));
    await ctx.sync();
  });

  test('leaves nothing behind when a call fails at any of its allocations', async () => {
    const x = ctx.tensor(new Float32Array(MIB / 4).fill(1), [MIB / 4]);
    const { liveBytes, reservedBytes } = ctx.memory();
    mock.setForTest('memoryBytes', reservedBytes);
    const attempt = () => Promise.resolve().then(() => valuesOf(sumTo(x, [])));
    for (const room of [0, 512]) {
      mock.set('memoryBytes', reservedBytes + room);
      await expect(attempt()).rejects.toThrow(wgopsError('OUT_OF_MEMORY', /^sumTo: /));
      expect(ctx.memory().liveBytes).toBe(liveBytes);
    }
    mock.set('memoryBytes', 2 * reservedBytes);
    expect(await attempt()).toEqual([MIB / 4]);
  });

  test('gives its free memory back once it is unused, and not before', async () => {
    vi.useFakeTimers({ toFake: ['setInterval'] });
    ctx = await open();
    ctx.zeros([MIB]).dispose();
    await ctx.sync();
    vi.advanceTimersByTime(10_000);
    expect(ctx.memory().reservedBytes).toBeGreaterThan(4 * MIB);
    vi.advanceTimersByTime(10_000);
    expect(ctx.memory().reservedBytes).toBeLessThan(MIB);
  });
});

describe('staging', () => {
  const upload = (mebibytes) =>
    callsOf(() => ctx.tensorFromBits(new Uint32Array((mebibytes * MIB) / 4), [(mebibytes * MIB) / 4], 'u32'));

  test('lets uploads run 64 MiB ahead of the GPU, and then waits instead of pinning more', () => {
    const before = mock.get('pinnedBytes');
    expect(upload(64)).not.toHaveProperty('waits');
    expect(upload(24)).toMatchObject({ waits: 3 });
    expect(mock.get('pinnedBytes') - before).toBe(64 * MIB);
  });

  test.each([1, 5 * MIB])('a read of %i words never blocks', async (length) => {
    const x = ctx.zeros([length], 'u32');
    const waits = mock.get('waits');
    mock.setForTest('isBusy', 1);
    const read = x.readBits();
    expect(await Promise.race([read, setTimeout(150, 'waiting')])).toBe('waiting');
    mock.set('isBusy', 0);
    expect((await read).findLastIndex(Boolean)).toBe(-1);
    expect(mock.get('waits')).toBe(waits);
  });

  test('serves a loop that always has a read pending', async () => {
    const readOf = (step) => ctx.scope(() => [ctx.tensor(new Float32Array(300_000).fill(step), [300_000]).read()])[0];
    let pending = readOf(0);
    for (let step = 1; step < 20; step++) {
      const next = readOf(step);
      expect(new Set(await pending)).toEqual(new Set([step - 1]));
      pending = next;
    }
    await pending;
  });
});

describe('faults', () => {
  test("a call's first fault is its error, and the records start clean again", async () => {
    const [good, bad] = [raise(0), raise(0, 3, 4)];
    await expect(bad.read()).rejects.toThrow(wgopsError('INVALID_ARGUMENT', /^own: 3 and 9$/));
    expect(await valuesOf(good)).toEqual([5]);
    await expect(ctx.sync()).rejects.toThrow('3 and 9');
    expect(await valuesOf(raise(0, 0, 0, 0))).toEqual([5]);
  });

  test('a call that throws does not leave its fault to the next', async () => {
    const failing = (_, out) => {
      dispatch(ctx, raising({}), { bindings: { out }, uniforms: { code: 1 }, groups: 1 });
      throw new Error('a bug');
    };
    expect(() => run(failing)).toThrow('a bug');
    expect(await valuesOf(raise(0))).toEqual([5]);
    await ctx.sync();
  });

  test('a lost context rejects what is pending, and refuses what comes later', async () => {
    const [x, large] = [raise(0), ctx.zeros([5 * MIB])];
    const pending = [x.read(), large.read(), ctx.sync()];
    await Promise.resolve();
    mock.setForTest('sticky', 700);
    const lost = wgopsError('DEVICE_LOST', /MOCK_ERROR_700.*new process/);
    expect(await Promise.all(pending.map((promise) => promise.catch((error) => error)))).toEqual([lost, lost, lost]);
    expect(() => add(x, x)).toThrow(lost);
    expect(() => [x.dispose(), ctx.flush(), ctx.memory()]).not.toThrow();
  });
});

test('dispose rejects pending reads, and frees all that the driver gave', async () => {
  const held = () => ['objects', 'pinnedBytes'].map((name) => mock.get(name));
  const before = held();
  ctx = await open();
  const x = ctx.tensor([1], [1, 1]);
  const product = {
    count: 1,
    rows: 1,
    columns: 1,
    inner: 1,
    a: { transposed: false, shared: false },
    b: { transposed: false, shared: false },
  };
  const pending = [raise(0), ctx.zeros([5 * MIB]), run((cuda, out) => cuda.gemm(product, x, x, out), x)].map((y) =>
    y.read(),
  );
  ctx.dispose();
  for (const read of await Promise.allSettled(pending)) expect(read.reason).toEqual(wgopsError('DISPOSED'));
  expect(held()).toEqual(before);
});

test('contexts on two GPUs take turns, and do not share pointers', async () => {
  const contexts = [ctx, await open({ device: 1 })];
  const xs = contexts.map((context, at) => context.tensor([at + 1], [1]));
  const sums = [0, 1, 0, 1].map((at) => valuesOf(add(xs[at], xs[at])));
  expect(await Promise.all(sums)).toEqual([[2], [4], [2], [4]]);
  expect(() => wrapPointer(ctx, pointerOf(xs[1]), [1])).toThrow(wgopsError('CONTEXT_MISMATCH', /on GPU 1/));
});

test("a disposed tensor's pointer, and another back end's tensors, are refused", async () => {
  const x = ctx.zeros([4]);
  const pointer = pointerOf(x);
  expect(() => wrapPointer(ctx, Number(pointer), [4])).toThrow(wgopsError('INVALID_ARGUMENT', /a bigint/));
  x.dispose();
  expect(() => wrapPointer(ctx, pointer, [4])).toThrow(wgopsError('DISPOSED'));
  const cpu = await createContext({ backend: 'cpu' });
  expect(() => pointerOf(cpu.zeros([1]))).toThrow(wgopsError('INVALID_ARGUMENT', /"cuda", got "cpu"/));
  expect(() => wrapPointer(cpu, pointer, [4])).toThrow(wgopsError('INVALID_ARGUMENT', /"cuda", got "cpu"/));
});

test('a launch of more workgroups than a row of the grid holds is folded', () => {
  mock.setForTest('skipsKernels', 1);
  run((_, out) => dispatch(ctx, raising({}), { bindings: { out }, uniforms: { code: 0 }, groups: 65_535 ** 2 }));
  expect([mock.get('lastColumns'), mock.get('lastRows')]).toEqual([2_147_418_113, 2]);
});

describe('a kernel in CUDA C++', () => {
  const code = `
    struct Pair { int first, second; };
    extern "C" __global__ void one(unsigned* out, unsigned n, Pair pair) { *out = ARCHITECTURE[5] + n + pair.second; }
    extern "C" __global__ void two(unsigned* out, unsigned n, Pair pair) { *out = 2; }`;
  const ONE = { label: 'one', entry: 'one', threads: 1, code, parameters: { out: 'pointer', n: 'u32', pair: 8 } };
  const pair = Int32Array.of(0, 0, 100).subarray(1);
  const launch = (kernel, args = {}, blocks = 1) =>
    run((cuda, out) => cuda.launchKernel(ctx, kernel, { blocks, args: { out, n: 1000, pair, ...args } }));

  test('shares its module with those of the same source and options', async () => {
    ctx = await open({ cacheDirectory: false });
    const kernels = [ONE, { ...ONE, entry: 'two' }, { ...ONE, architectureSpecific: true, sharedBytes: 227 * 1024 }];
    await ctx.warmUp(() => kernels.forEach((kernel) => void launch(kernel)));
    expect(await Promise.all(kernels.map((kernel) => valuesOf(launch(kernel))))).toEqual([[1100], [2], [1100 + 97]]);
    expect(backendOf(ctx).compilations).toEqual({ compiled: 2, cached: 0 });
  });

  test.each([
    [/n must be an integer from 0 to 4294967295/, () => launch(ONE, { n: -1 })],
    [/n must be an integer .* got undefined/, () => launch(ONE, { n: undefined })],
    [/out must be a tensor, got 5/, () => launch(ONE, { out: 5 })],
    [/other must be a tensor, got undefined/, () => launch({ ...ONE, parameters: { other: 'pointer' } })],
    [/pair must be .* of 8 bytes/, () => launch(ONE, { pair: Int32Array.of(1) })],
    [/the blocks along y/, () => launch(ONE, {}, [1, 65_536])],
    [/sharedBytes must be an integer from 0 to 232448/, () => launch({ ...ONE, sharedBytes: 2 ** 20 })],
    [/the type of n must be a size or one of/, () => launch({ ...ONE, parameters: { n: 'u64' } })],
    [/the type of b must be other than/, () => launch({ ...ONE, parameters: { a: 'fault', b: 'fault' } })],
    [/only a running kernel/, () => backendOf(ctx).launchKernel(ctx, ONE, { blocks: 1, args: {} })],
  ])('is refused with %s', (message, call) => {
    expect(call).toThrow(wgopsError('INVALID_ARGUMENT', message));
  });

  test('that does not compile rejects its warm-up', async () => {
    const warmUp = ctx.warmUp(() => void launch({ ...ONE, code: 'nonsense' }));
    await expect(warmUp).rejects.toThrow(wgopsError('DEVICE_ERROR', /^one: .*nonsense/s));
  });

  test('gets a tensor map with strides in bytes, which cannot reach past its tensor', () => {
    const x = ctx.zeros([10, 128], 'bf16');
    const layout = { lengths: [128, 10], strides: [128], box: [64, 8], swizzle: 128 };
    run((cuda) => {
      const words = Array.from(new BigUint64Array(cuda.tensorMap(x, layout).buffer), Number);
      expect(words.slice(0, 9)).toEqual([9, 128, 10, 256, 64, 8, 1, 1, 3]);
      expect(() => cuda.tensorMap(x, { ...layout, lengths: [128, 11] })).toThrow(/at most 1280, got 1408/);
    });
  });
});

describe('gemm', () => {
  const plain = { transposed: false, shared: false };
  const multiply = (x, changes = {}) => {
    const shape = { count: 1, rows: 1, columns: 1, inner: 3, a: plain, b: plain, ...changes };
    return run((cuda, out) => cuda.gemm(shape, x, x, out), { shape: [1], dtype: 'f16' });
  };

  test('chooses its algorithm once for a shape, and leaves no stale half beside an odd result', async () => {
    const x = ctx.tensor([1, 2, 3], [3], 'f16');
    const { buffer } = await multiply(x).readBits();
    expect([...new Uint16Array(buffer)]).toEqual([0x4b00, 0]);
    expect(callsOf(() => multiply(x))).not.toHaveProperty('cublasLtMatmulAlgoGetHeuristic');
  });

  test('refuses a shape that its tensors do not fill, and names one that cuBLASLt cannot do', () => {
    const x = ctx.zeros([3], 'f16');
    expect(() => multiply(x, { inner: 4 })).toThrow(wgopsError('INVALID_SHAPE', /size of a must be at least 4/));
    mock.setForTest('hasNoAlgorithm', 1);
    expect(() => multiply(x)).toThrow(wgopsError('NO_KERNEL', /1 × 3 by 3 × 1 in f16/));
  });
});
