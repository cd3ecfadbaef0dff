import { type Tensor, vjp } from '@wgops/core';
import { heldBytes } from '@wgops/testing';
import { contextForTests, wgopsError } from '@wgops/testing/vitest';
import { describe, expect, test } from 'vitest';
import { cumsum } from '../src/cumsum/cumsum.js';
import { nonzero, truePositions } from '../src/nonzero/nonzero.js';
import { argsort, sort } from '../src/sort/sort.js';

const contexts = { cpu: await contextForTests('cpu'), webgpu: await contextForTests('default-limits') };
const valuesOf = async (x: Tensor): Promise<number[]> => [...(await x.read())];

describe.each(Object.entries(contexts))('on %s', (_, context) => {
  test('sort keeps the sign of each zero, and tells subnormals apart', async () => {
    const tiny = 2 ** -149;
    const x = context.tensor([2 * tiny, 0, -0, tiny, 0, -tiny], [6]);
    expect(await valuesOf(sort(x))).toEqual([-tiny, 0, -0, 0, tiny, 2 * tiny]);
  });

  test('out may be the input', async () => {
    const x = context.tensor([3, -1, 2], [3], 'i32');
    expect(sort(x, { out: x })).toBe(x);
    expect(await valuesOf(x)).toEqual([-1, 2, 3]);
    expect(await valuesOf(cumsum(x, { out: x, reverse: true }))).toEqual([4, 5, 3]);
    expect(await valuesOf(argsort(x, { out: x }))).toEqual([2, 0, 1]);
  });

  test('only the result is left allocated', () => {
    const x = context.tensor([3, 1, 2], [3]);
    const before = heldBytes(context);
    const sorted = sort(x);
    expect(heldBytes(context)).toBe(before + sorted.byteLength);
  });

  test('nonzero reads its input at the call, and outlives the scope of the call', async () => {
    const before = heldBytes(context);
    const [pending] = context.scope(() => [nonzero(context.tensor([0, 7, 0, 7], [4]))]);
    const [indices] = await pending;
    expect(await valuesOf(indices)).toEqual([1, 3]);
    expect(heldBytes(context)).toBe(before + indices.byteLength);
  });

  test('argsort and nonzero take a tensor that is being differentiated', async () => {
    let found: Promise<Tensor[]> | undefined;
    const { output, pullback } = vjp(
      (x) => {
        found = nonzero(x);
        return { order: argsort(x), sums: cumsum(x) };
      },
      [context.tensor([2, 0, 1], [3])],
    );
    expect(await valuesOf(output.order)).toEqual([1, 2, 0]);
    expect(await valuesOf(pullback({ sums: context.tensor([1, 2, 4], [3]) })[0])).toEqual([7, 6, 4]);
    expect(await valuesOf((await found)[0])).toEqual([0, 2]);
  });

  test('truePositions gives flat indices without waiting', async () => {
    const mask = context.tensor([0, 1, 1, 0, 0, 1], [2, 3], 'bool');
    expect(await valuesOf(truePositions('test', mask, 3))).toEqual([1, 2, 5]);
  });

  test('bad arguments are refused by name, before anything is allocated', async () => {
    const x = context.tensor([3, 1, 2], [3]);
    const [scalar, short] = [context.tensor([1], []), context.zeros([2])];
    context.resetPeakMemory();
    expect(() => sort(x, { axis: 1 })).toThrow(wgopsError('INVALID_ARGUMENT', /^sort: axis .* -1 to 0, got 1/));
    expect(() => sort(x, { out: short })).toThrow(wgopsError('INVALID_SHAPE', /^sort: the shape of out/));
    expect(() => sort(x, { descending: 1 })).toThrow(wgopsError('INVALID_ARGUMENT', /^sort: descending/));
    expect(() => argsort(x, { out: x })).toThrow(wgopsError('INVALID_DTYPE', /^argsort: the dtype of out/));
    expect(() => argsort(scalar, { axis: 1 })).toThrow(wgopsError('INVALID_ARGUMENT', /^argsort: axis/));
    expect(() => cumsum(x, { dim: 0 })).toThrow(wgopsError('INVALID_ARGUMENT', /^cumsum: each option/));
    expect(() => cumsum(x, { reverse: 'yes' })).toThrow(wgopsError('INVALID_ARGUMENT', /^cumsum: reverse/));
    await expect(nonzero([1])).rejects.toEqual(wgopsError('INVALID_ARGUMENT', /^nonzero: x must be a tensor/));
    expect(context.memory().peakBytes).toBe(context.memory().liveBytes);
  });
});
