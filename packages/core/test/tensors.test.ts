import { inspect } from 'node:util';
import { add, cast, createContext, reshape, sumTo, WgopsError } from '@wgops/core';
import { roundTo, valuesOf } from '@wgops/testing';
import { contextForTests, wgopsError } from '@wgops/testing/vitest';
import { describe, expect, test } from 'vitest';
import fixtures from '../conformance/fixtures.json' with { type: 'json' };

describe.each(['cpu', 'default-limits'])('on %s', async (target) => {
  const ctx = await contextForTests(target);

  test.each([
    ['f32', [0.5, -2, 3], Float32Array],
    ['f16', [0.5, -2, 3], Float32Array],
    ['bf16', [0.5, -2, 3], Float32Array],
    ['i32', [-(2 ** 31), 0, 2 ** 31 - 1], Int32Array],
    ['u32', [0, 1, 2 ** 32 - 1], Uint32Array],
    ['bool', [true, false, 1], Uint8Array],
  ])('%s comes back as it went in, by value and by bits', async (dtype, values, Kind) => {
    const x = ctx.tensor(values, [3, 1], dtype);
    expect([x.shape, x.dtype, x.size]).toEqual([[3, 1], dtype, 3]);
    expect(await x.read()).toEqual(Kind.from(values));
    expect(await ctx.tensorFromBits(await x.readBits(), [3], dtype).read()).toEqual(Kind.from(values));
    expect(await ctx.zeros([3], dtype).read()).toEqual(new Kind(3));
  });

  test.each(['f16', 'bf16'])('uploads and casts give the bits of PyTorch in %s, signed zeros too', async (dtype) => {
    const floats = new Float32Array(Uint32Array.from(fixtures.f32).buffer);
    const shape = [floats.length];
    expect([...(await ctx.tensor(floats, shape, dtype).readBits())]).toEqual(fixtures[dtype]);
    expect([...(await cast(ctx.tensor(floats, shape), dtype).readBits())]).toEqual(fixtures[dtype]);
    expect(await ctx.tensor(floats, shape, dtype).read()).toEqual(floats.map((value) => roundTo(dtype, value)));
  });

  test('a double is rounded once, not through f32', async () => {
    expect(await valuesOf(ctx.tensor([1 + 2 ** -11 + 2 ** -40], [1], 'f16'))).toEqual([1 + 2 ** -10]);
    expect(await valuesOf(ctx.tensor([1 + 2 ** -8 + 2 ** -40], [1], 'bf16'))).toEqual([1 + 2 ** -7]);
  });

  test('the data is copied, even from shared memory', async () => {
    const data = new Float32Array(new SharedArrayBuffer(12), 4).fill(7);
    const x = ctx.tensor(data, [2]);
    data.fill(0);
    (await x.read()).fill(1);
    expect(await valuesOf(x)).toEqual([7, 7]);
  });

  test('64-bit ids become i32 if they fit', async () => {
    expect(await valuesOf(ctx.tensor(BigInt64Array.of(-5n, 9n), [2], 'i32'))).toEqual([-5, 9]);
    expect(() => ctx.tensor(BigInt64Array.of(0n, 2n ** 31n), [2], 'i32')).toThrow(
      wgopsError('INVALID_ARGUMENT', /data\[1\] .* got 2147483648n/),
    );
  });

  test('any word but zero is true', async () => {
    const flags = ctx.tensorFromBits(Uint32Array.of(0, 256, 2), [3], 'bool');
    expect(await valuesOf(flags)).toEqual([0, 1, 1]);
    expect(await valuesOf(cast(flags, 'f32'))).toEqual([0, 1, 1]);
  });

  test('reshape copies nothing, and outlives its source', async () => {
    const x = ctx.tensor([1, 2, 3, 4, 5, 6], [6], 'f16');
    const before = ctx.memory().liveBytes;
    const y = reshape(x, [-1, 3]);
    x.dispose();
    expect([y.shape, ctx.memory().liveBytes]).toEqual([[2, 3], before]);
    expect(await valuesOf(sumTo(y, [2, 1]))).toEqual([6, 15]);
  });

  test('`out` takes the result, also in place and broadcast', async () => {
    const [x, y, out] = [ctx.tensor([1, 2, 3], [3], 'f16'), ctx.tensor([10], [], 'f16'), ctx.zeros([3], 'f16')];
    expect(add(x, y, { out })).toBe(out);
    add(x, out, { out: x });
    expect([await valuesOf(out), await valuesOf(x)]).toEqual([
      [11, 12, 13],
      [12, 14, 16],
    ]);
  });

  test('a read sees the tensor as it was at the call', async () => {
    const x = ctx.tensor([1], [1]);
    const reads = [valuesOf(x), valuesOf(add(x, x, { out: x }))];
    x.dispose();
    ctx.tensor([99], [1]);
    expect(await Promise.all(reads)).toEqual([[1], [2]]);
  });

  const [x, ints] = [ctx.zeros([2, 3]), ctx.zeros([2, 3], 'i32')];
  const gone = ctx.zeros([2, 3]);
  gone.dispose();
  const foreign = (await contextForTests('cpu')).zeros([2, 3]);

  // biome-ignore format: a table
  test.each([
    ['INVALID_SHAPE', /^tensor: the length of the data must be 4 for shape \[2, 2\], got 3$/, () => ctx.tensor([1, 2, 3], [2, 2])],
    ['INVALID_SHAPE', /^zeros: shape must be .* got \[2, -1\]$/, () => ctx.zeros([2, -1])],
    ['INVALID_DTYPE', /^zeros: dtype must be one of .* got "f64"$/, () => ctx.zeros([2], 'f64')],
    ['INVALID_ARGUMENT', /^tensor: data\[1\] must be a number, got "2"$/, () => ctx.tensor([1, '2'], [2])],
    ['INVALID_ARGUMENT', /^tensor: data\[0\] must be an integer .* got 1.5$/, () => ctx.tensor([1.5], [1], 'i32')],
    ['INVALID_ARGUMENT', /^tensor: data\[0\] must be an integer .* got -1$/, () => ctx.tensor([-1], [1], 'u32')],
    ['INVALID_ARGUMENT', /^tensorFromBits: bits must be a Uint16Array/, () => ctx.tensorFromBits(Uint32Array.of(1), [1], 'f16')],
    ['TOO_LARGE', /^zeros: .* takes 17179869184 bytes, .* is \d+$/, () => ctx.zeros([2 ** 32])],
    ['TOO_LARGE', /^add: f32\[65536, 65536\] takes/, () => ctx.scope(() => add(ctx.zeros([2 ** 16, 1]), ctx.zeros([2 ** 16])))],
    ['INVALID_ARGUMENT', /^add: b must be a tensor, got 1$/, () => add(x, 1)],
    ['INVALID_DTYPE', /^add: the dtype of b must be f32, got "i32"$/, () => add(x, ints)],
    ['INVALID_SHAPE', /^add: a and b must broadcast together, got \[2, 3\] and \[6\]$/, () => ctx.scope(() => add(x, reshape(x, [6])))],
    ['DISPOSED', /^add: b must be a live tensor/, () => add(x, gone)],
    ['CONTEXT_MISMATCH', /^add: b must be in the same context/, () => add(x, foreign)],
    ['INVALID_ARGUMENT', /^add: each option must be one of out, got "output"$/, () => add(x, x, { output: x })],
    ['INVALID_DTYPE', /^add: the dtype of out must be f32/, () => add(x, x, { out: ints })],
    ['INVALID_SHAPE', /^sumTo: the shape of out must be \[3\], got \[2, 3\]$/, () => sumTo(x, [3], { out: x })],
    ['INVALID_SHAPE', /^sumTo: shape must be one that broadcasts to \[2, 3\], got \[2\]$/, () => sumTo(x, [2])],
    ['INVALID_SHAPE', /^reshape: .* 6 elements .* got \[4, -1\]$/, () => reshape(x, [4, -1])],
  ])('%s: %s', (code, message, call) => {
    const before = ctx.memory().liveBytes;
    expect(call).toThrow(WgopsError);
    expect(call).toThrow(wgopsError(code, message));
    expect(ctx.memory().liveBytes).toBe(before);
  });

  test('a disposed tensor cannot be read, and says what it is', async () => {
    await expect(gone.read()).rejects.toThrow(wgopsError('DISPOSED', /^read: /));
    expect(inspect(gone)).toBe('Tensor f32[2, 3] (disposed)');
  });
});

test.each([[{ backend: 'cuda' }], [{ device: {} }], [{ backends: 'cpu' }], ['cpu']])(
  'createContext refuses %j',
  async (options) => {
    await expect(createContext(options)).rejects.toThrow(wgopsError('INVALID_ARGUMENT', /^createContext: /));
  },
);
