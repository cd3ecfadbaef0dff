// Dawn crashes the process when it is handed a view of a shared buffer, and a detached one looks merely empty.
import { add } from '@wgops/core';
import { assignChunks } from '@wgops/cp-balance';
import { masks } from '@wgops/mask';
import { cooTensor, csrTensor, toDense } from '@wgops/sparse';
import { contextForTests, wgopsError } from '@wgops/testing/vitest';
import { describe, expect, test } from 'vitest';

/** A view that starts inside a shared buffer. */
function shared(View, values) {
  const view = new View(new SharedArrayBuffer(8 + View.BYTES_PER_ELEMENT * values.length), 8);
  view.set(values);
  return view;
}

function detach(view) {
  structuredClone(view.buffer, { transfer: [view.buffer] });
  return view;
}

const valuesOf = async (tensor) => [...(await tensor.read())];

describe.each(['cpu', 'webgpu'])('on %s', async (target) => {
  const ctx = await contextForTests(target);

  test.each([
    [Float32Array, [1, 2, 3], (data) => ctx.tensor(data, [3])],
    [Float64Array, [1, 2, 3], (data) => ctx.tensor(data, [3], 'f16')],
    [BigInt64Array, [1n, 2n, 3n], (data) => ctx.tensor(data, [3], 'i32')],
    [Uint32Array, [1, 2, 3], (data) => ctx.tensorFromBits(data, [3], 'u32')],
    [Uint16Array, [0x3c00, 0x4000, 0x4200], (data) => ctx.tensorFromBits(data, [3], 'f16')],
  ])(
    'a tensor copies its data at the call, shared or not, and refuses it once detached (%#)',
    async (View, values, make) => {
      const [common, own] = [shared(View, values), View.from(values)];
      const tensors = [make(common), make(own)];
      common.reverse();
      detach(own);
      expect(await Promise.all(tensors.map(valuesOf))).toEqual([
        [1, 2, 3],
        [1, 2, 3],
      ]);
      expect(() => make(own)).toThrow(wgopsError('INVALID_ARGUMENT', /detached/));
    },
  );

  test('a detached array is not taken for an empty one', () => {
    const gone = detach(Int32Array.of(1, 2));
    const none = ctx.zeros([0]);
    for (const call of [
      () => ctx.tensor(gone, [gone.length], 'i32'),
      () => cooTensor([gone], none, [3]),
      () => csrTensor([0, 0], gone, none, [1, 3]),
      () => masks.causalDocument(gone, { totalLength: 3 }),
      () => masks.fromDocumentIds(gone),
      () => masks.fromDense(gone, [2, 1]),
      () => assignChunks(gone, { ranks: 1 }),
    ]) {
      expect(call, `${call}`).toThrow(expect.objectContaining({ name: 'WgopsError' }));
    }
  });

  test("what a read gives is the caller's, to transfer or to overwrite", async () => {
    const x = ctx.tensor([1, 2], [2]);
    detach(await x.read());
    (await x.readBits()).fill(0);
    expect(await valuesOf(add(x, x))).toEqual([2, 4]);
  });

  test('sparse indices and masks are copied from shared buffers', async () => {
    const [places, records] = [shared(Int32Array, [2, 0]), shared(Int32Array, [1, 2])];
    const vector = cooTensor([places], ctx.tensor([5, 6], [2]), [3]);
    const mask = masks.fromRowIndices(records, [1, 1, 2, 1], { causal: true });
    places.fill(1);
    records.fill(0);
    expect(await valuesOf(toDense(vector))).toEqual([6, 0, 5]);
    expect([...mask.rowIndices()]).toEqual([1, 2]);
  });
});
