import { add, grad, sumTo, vjp } from '@wgops/core';
import {
  attentionVariant,
  flashmaskAttention,
  flashmaskBackward,
  flashmaskForward,
  masks,
  prepareMask,
} from '@wgops/flashmask';
import { contextForTests, wgopsError } from '@wgops/testing/vitest';
import { describe, expect, onTestFinished, test, vi } from 'vitest';

describe.each(['cpu', 'default-limits'])('on %s', async (target) => {
  const ctx = await contextForTests(target);
  const foreign = await contextForTests('cpu');
  const [q, k, v] = [ctx.zeros([2, 6, 4, 16]), ctx.zeros([2, 8, 2, 16]), ctx.zeros([2, 8, 2, 16])];
  const lse = ctx.zeros([2, 4, 6]);
  const mask = masks.causal(8, { queryLength: 6 });
  const records = (...shape) => ctx.zeros(shape, 'i32');
  const disposed = (resource) => {
    resource.dispose();
    return resource;
  };

  /** Arguments are made here, outside the tests, which can then see that a refused call queues nothing. */
  const call = (options, operands = {}) => {
    const all = { q, k, v, ...operands };
    return () => flashmaskAttention(all.q, all.k, all.v, options);
  };
  const backward = (tensors, options) => () =>
    flashmaskBackward({ q, k, v, out: q, lse, dOut: q, ...tensors }, options);
  const wide = (size, valueSize) => ({
    q: ctx.zeros([1, 1, 1, size]),
    k: ctx.zeros([1, 1, 1, size]),
    v: ctx.zeros([1, 1, 1, valueSize]),
  });
  const keyLengths = ctx.tensor([8, 3], [2], 'i32');
  const pool = { k: ctx.zeros([3, 16, 2, 16]), v: ctx.zeros([3, 16, 2, 16]) };

  // biome-ignore format: a table
  test.each([
    ['INVALID_ARGUMENT', /q must be a tensor, got \[1\]/, call({}, { q: [1] })],
    ['INVALID_SHAPE', /shape of q must be \[B, Sq, Hq, D\], got \[6, 4, 16\]/, call({}, { q: ctx.zeros([6, 4, 16]) })],
    ['INVALID_SHAPE', /shape of k .* got \[1, 8, 2, 16\]/, call({}, { k: ctx.zeros([1, 8, 2, 16]) })],
    ['INVALID_SHAPE', /shape of k .* got \[2, 8, 2, 8\]/, call({}, { k: ctx.zeros([2, 8, 2, 8]) })],
    ['INVALID_SHAPE', /shape of v .* got \[2, 7, 2, 16\]/, call({}, { v: ctx.zeros([2, 7, 2, 16]) })],
    ['INVALID_SHAPE', /heads of q .* got 3/, call({}, { q: ctx.zeros([2, 6, 3, 16]) })],
    ['INVALID_SHAPE', /heads of q/, call({}, { k: ctx.zeros([2, 8, 0, 16]), v: ctx.zeros([2, 8, 0, 16]) })],
    ['INVALID_SHAPE', /head size of q must be from 1 to 576, got 577/, call({}, wide(577, 1))],
    ['INVALID_SHAPE', /head size of v must be from 1 to 512, got 513/, call({}, wide(1, 513))],
    ['NO_GRADIENT', /a head size above 512 has no gradient/, backward(wide(513, 1))],
    ['INVALID_SHAPE', /head size of v .* got 0/, call({}, { v: ctx.zeros([2, 8, 2, 0]) })],
    ['INVALID_DTYPE', /dtype of q .* got "i32"/, call({}, { q: records(2, 6, 4, 16) })],
    ['INVALID_DTYPE', /dtype of v must be f32, got "f16"/, call({}, { v: ctx.zeros(v.shape, 'f16') })],
    ['DISPOSED', /k must be a live tensor/, call({}, { k: disposed(ctx.zeros(k.shape)) })],
    ['CONTEXT_MISMATCH', /v must be in the same context/, call({}, { v: foreign.zeros(v.shape) })],

    ['INVALID_MASK', /mask must be 2 or 4 .* got 1/, call({ mask: records(1, 1, 8, 1) })],
    ['INVALID_MASK', /mask must be 2 or 4 .* got 3/, call({ mask: records(1, 1, 8, 3) })],
    ['INVALID_MASK', /mask must be 1 or 2 .* got 4/, call({ mask: records(1, 1, 8, 4), causal: true })],
    ['INVALID_DTYPE', /dtype of mask must be i32/, call({ mask: ctx.zeros([1, 1, 8, 2]) })],
    ['INVALID_SHAPE', /shape of mask .* got \[1, 1, 6, 2\]/, call({ mask: records(1, 1, 6, 2) })],
    ['INVALID_SHAPE', /batch size of mask must be 1 or 2, got 3/, call({ mask: masks.batch([mask, mask, mask]) })],
    ['INVALID_SHAPE', /heads of mask must be 1 or 2 or 4, got 3/, call({ mask: records(1, 3, 8, 2) })],
    ['INVALID_SHAPE', /lengths of mask must be \[6, 8\].* got \[8, 8\]/, call({ mask: masks.causal(8) })],
    ['INVALID_SHAPE', /lengths of mask/, call({ mask: prepareMask(records(1, 1, 8, 2)) })],
    ['INVALID_ARGUMENT', /mask must be a Mask, .* got Int32Array/, call({ mask: new Int32Array(8) })],
    ['INVALID_ARGUMENT', /causal must be true, like the mask/, call({ mask, causal: false })],
    ['INVALID_ARGUMENT', /causal must be true or false, got 1/, call({ causal: 1 })],
    ['DISPOSED', /mask must be a live tensor/, call({ mask: disposed(records(1, 1, 8, 2)) })],
    ['DISPOSED', /prepared mask that has been disposed/, call({ mask: disposed(prepareMask(mask, { context: ctx })) })],
    ['CONTEXT_MISMATCH', /mask/, call({ mask: prepareMask(mask, { context: foreign }) })],

    ['INVALID_ARGUMENT', /windowSize must be given to prepareMask/, call({ mask: prepareMask(mask, { context: ctx }), windowSize: 2 })],
    ['INVALID_ARGUMENT', /windowSize .* got \[2, -1\]/, call({ windowSize: [2, -1] })],
    ['INVALID_SHAPE', /shape of blockMask .* got \[1, 1, 2, 1\]/, call({ blockMask: records(1, 1, 2, 1) })],
    ['INVALID_DTYPE', /dtype of blockMask/, call({ blockMask: ctx.zeros([1, 1, 1, 1]) })],
    ['INVALID_SHAPE', /shape of sink must be \[4\], got \[2\]/, call({ sink: ctx.zeros([2]) })],
    ['INVALID_ARGUMENT', /scale must be a finite number, got NaN/, call({ scale: Number.NaN })],
    ['INVALID_ARGUMENT', /dropout must be .* got 1/, call({ dropout: 1, seed: 0 })],
    ['INVALID_ARGUMENT', /seed must be .* got undefined/, call({ dropout: 0.1 })],
    ['INVALID_ARGUMENT', /each option must be one of .* got "isCausal"/, call({ isCausal: true })],
    ['INVALID_SHAPE', /shape of out/, call({ out: k })],
    ['NO_KERNEL', /the kernels are .*wgsl\/f16\|bf16\/dense \(matrix\)/, call({ variant: 'matrix' })],

    ...[0, -1, Number.NaN, Number.POSITIVE_INFINITY, '30'].map((softcap) => ['INVALID_ARGUMENT', /softcap must be a positive number/, call({ softcap })]),
    ['INVALID_SHAPE', /shape of alibiSlopes must be \[4\], got \[2\]/, call({ alibiSlopes: ctx.zeros([2]) })],
    ['INVALID_SHAPE', /shape of alibiSlopes must be \[2, 4\], got \[3, 4\]/, call({ alibiSlopes: ctx.zeros([3, 4]) })],
    ['INVALID_DTYPE', /dtype of alibiSlopes must be f32/, call({ alibiSlopes: ctx.zeros([4], 'f16') })],
    ['INVALID_ARGUMENT', /alibiSlopes must be a tensor/, call({ alibiSlopes: [1, 2, 3, 4] })],
    ['INVALID_SHAPE', /shape of bias .* got \[6, 8\]/, call({ bias: ctx.zeros([6, 8]) })],
    ['INVALID_SHAPE', /shape of bias .* got \[1, 1, 6, 1\]/, call({ bias: ctx.zeros([1, 1, 6, 1]) })],
    ['INVALID_SHAPE', /heads of bias must be 1 or 4, got 2/, call({ bias: ctx.zeros([1, 2, 6, 8]) })],
    ['INVALID_DTYPE', /dtype of bias must be f32, got "f16"/, call({ bias: ctx.zeros([1, 1, 6, 8], 'f16') })],
    ['INVALID_SHAPE', /shape of keyLengths must be \[2\]/, call({ keyLengths: records(1) })],
    ['INVALID_DTYPE', /dtype of keyLengths must be i32/, call({ keyLengths: ctx.zeros([2]) })],
    ['INVALID_ARGUMENT', /keyLengths must be absent when the mask is prepared/, call({ mask: prepareMask(mask, { context: ctx }), keyLengths })],
    ['INVALID_ARGUMENT', /keyLengths must be a tensor/, call({ blockTable: records(2, 1) }, pool)],
    ['INVALID_SHAPE', /shape of blockTable must be \[2, pages\]/, call({ keyLengths, blockTable: records(3, 1) }, pool)],
    ['INVALID_SHAPE', /with blockTable, k must be .* power of two from 16/, call({ keyLengths, blockTable: records(2, 1) })],
    ['NO_GRADIENT', /blockTable has no gradient/, backward(pool, { keyLengths, blockTable: records(2, 1) })],

    ['INVALID_SHAPE', /shape of dOut/, backward({ dOut: k })],
    ['INVALID_ARGUMENT', /lse must be a tensor/, backward({ lse: undefined })],
    ['INVALID_DTYPE', /dtype of dLse must be f32/, backward({ dLse: ctx.zeros(lse.shape, 'f16') })],
    ['INVALID_ARGUMENT', /outLow must be absent but for bf16/, backward({ outLow: q })],
    ['INVALID_SHAPE', /shape of dk/, backward({}, { out: { dk: q } })],
    ['INVALID_ARGUMENT', /out must be an object with any of dq, dk, dv/, backward({}, { out: { dSink: q } })],
    ['INVALID_ARGUMENT', /dk, dv must not share memory/, backward({}, { mask: records(1, 1, 8, 2), out: { dk: k, dv: k } })],
  ])('%s: %s', (code, message, refused) => {
    const execute = vi.spyOn(ctx.engine, 'execute');
    onTestFinished(() => execute.mockRestore());
    expect(refused).toThrow(wgopsError(code, message));
    expect(refused).toThrow(/^flashmask(Attention|Backward): /);
    expect(execute).not.toHaveBeenCalled();
  });

  test.each(['as it is', 'prepared'])(
    'a negative value in a tensor of records, %s, spoils only what used it',
    async (form) => {
      const bad = ctx.tensor([6, 6, 6, -3, 6, 6, 6, 6], [1, 1, 8, 1], 'i32');
      const given = form === 'prepared' ? prepareMask(bad, { causal: true, queryLength: 6 }) : bad;
      const error = wgopsError('INVALID_MASK', /^(flashmaskAttention|prepareMask): .*negative, got -3/);
      const sound = flashmaskAttention(q, k, v, { mask });
      const { output, pullback } = vjp((x) => flashmaskAttention(x, k, v, { mask: given, causal: true }), [q]);
      for (const faulty of [output, add(output, sound), pullback(q)[0]])
        await expect(faulty.read()).rejects.toThrow(error);
      await expect(ctx.sync()).rejects.toThrow(error);
      expect(await sound.read()).toEqual(new Float32Array(q.size));
      await ctx.sync();
    },
  );

  const ints = (values, ...shape) => ctx.tensor(values, shape, 'i32');
  // Key 0 is hidden from rows 1 and 3, and by the window from row 5.
  const twoHoles = masks.fromRowIndices([1, 2, 3, 4, ...new Array(28).fill(0)], [1, 1, 8, 4], { queryLength: 6 });

  // biome-ignore format: a table
  test.each([
    ['INDEX_OUT_OF_RANGE', /keyLengths\[1\] must be from 0 to 8, got 9/, call({ keyLengths: ints([8, 9], 2) })],
    ['INDEX_OUT_OF_RANGE', /keyLengths\[0\] must be from 0 to 8, got -1/, call({ mask, keyLengths: ints([-1, 8], 2) })],
    ['INDEX_OUT_OF_RANGE', /blockTable\[1, 0\] must be from 0 to 2, got 3/, call({ keyLengths, blockTable: ints([0, 9, 3, 0], 2, 2) }, pool)],
    ['INDEX_OUT_OF_RANGE', /blockTable\[0, 0\] must be from 0 to 2, got -1/, call({ keyLengths, blockTable: ints([-1, 0], 2, 1) }, pool)],
    ['INVALID_MASK', /windowSize and mask together hide key 0 from three/, call({ mask: twoHoles, windowSize: 6 })],
  ])('what only the device sees is a fault, at every call: %s, %s', async (code, message, faulty) => {
    const error = wgopsError(code, message);
    for (const out of [faulty(), faulty()]) await expect(out.read()).rejects.toThrow(error);
    await expect(ctx.sync()).rejects.toThrow(error);
  });

  test('what has no gradient says so when it is differentiated', () => {
    const attend = (alibiSlopes) => flashmaskAttention(q, k, v, { alibiSlopes });
    expect(() => vjp(attend, [ctx.zeros([4])])).toThrow(wgopsError('NO_GRADIENT', /alibiSlopes/));
    const paged = (x) => flashmaskAttention(x, pool.k, pool.v, { keyLengths, blockTable: records(2, 1) });
    expect(() => vjp(paged, [q])).toThrow(wgopsError('NO_GRADIENT', /blockTable/));
  });

  test('a second order is a named error', () => {
    const first = grad((x) => sumTo(flashmaskAttention(x, k, v), []));
    expect(() => grad((x) => sumTo(first(x), []))(q)).toThrow(wgopsError('NO_GRADIENT', /^flashmask/));
  });

  test('`out` is refused while differentiating, and overwriting what a pullback saved is caught', () => {
    const out = ctx.zeros(q.shape);
    expect(() => vjp((x) => flashmaskAttention(x, k, v, { out }), [q])).toThrow(wgopsError('INVALID_ARGUMENT', /out/));
    const { output, pullback } = vjp((x) => flashmaskAttention(x, k, v), [q]);
    flashmaskForward(q, k, v, { out: { out: output } });
    expect(() => pullback(q)).toThrow(wgopsError('OVERWRITTEN', /^flashmaskAttention: /));
  });

  test('a destination that is refused while differentiating has queued nothing, and names the call', () => {
    const [given, sink, dSink] = [records(1, 1, 8, 2), ctx.zeros([4]), ctx.zeros([4])];
    const execute = vi.spyOn(ctx.engine, 'execute');
    onTestFinished(() => execute.mockRestore());
    expect(() => vjp((x) => flashmaskAttention(x, k, v, { mask: given, out: q }), [q])).toThrow(
      wgopsError('INVALID_ARGUMENT', /^flashmaskAttention: out must be absent/),
    );
    expect(() => vjp((x) => backward({ q: x }, { sink, out: { dSink } })(), [q])).toThrow(
      wgopsError('INVALID_ARGUMENT', /^flashmaskBackward: dSink must be absent/),
    );
    expect(execute).not.toHaveBeenCalled();
  });

  test('a missing kernel names the function that was called', () => {
    const options = { variant: 'absent' };
    expect(() => flashmaskForward(q, k, v, options)).toThrow(wgopsError('NO_KERNEL', /^flashmaskForward: /));
    expect(backward({}, options)).toThrow(wgopsError('NO_KERNEL', /^flashmaskBackward: /));
  });

  test('without matrix units the choice is visible, and forcing them says why not', () => {
    const half = ctx.zeros([1, 1, 1, 16], 'f16');
    expect(attentionVariant(ctx, 'f16')).toBe(target === 'cpu' ? 'reference' : 'portable');
    expect(() => flashmaskAttention(half, half, half, { variant: 'matrix' })).toThrow(
      wgopsError('NO_KERNEL', target === 'cpu' ? /no kernel for cpu/ : /lacks shader-f16/),
    );
  });
});

test('a negative value in host records is refused at once', () => {
  expect(() => masks.fromRowIndices([2, -1], [1, 1, 2, 1], { causal: true })).toThrow(wgopsError('INVALID_MASK', /-1/));
});
