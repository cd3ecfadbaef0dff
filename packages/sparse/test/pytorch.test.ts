import { vjp } from '@wgops/core';
import { relativeError, valuesOf } from '@wgops/testing';
import { contextForTests } from '@wgops/testing/vitest';
import { describe, expect, test } from 'vitest';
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
import fixtures from './fixtures.json' with { type: 'json' };
import { arraysOf, scopeForEachTest } from './support.js';

/** JSON has no negative zero that compares equal. */
const plain = (value) => JSON.parse(JSON.stringify(value));

describe.each(['cpu', 'webgpu'])('on %s, as in PyTorch', async (name) => {
  const ctx = await contextForTests(name);
  const run = scopeForEachTest(ctx);
  const makeCoo = () =>
    cooTensor(ctx.tensor(fixtures.coo.indices, [2, 24], 'i32'), ctx.tensor(fixtures.coo.values, [24]), [5, 7]);
  const expectParts = async (work, expected) => expect(plain(await arraysOf(await run(work)))).toEqual(plain(expected));

  test('conversions, transpose and maskAs', async () => {
    const coo = await run(makeCoo);
    const csr = await run(() => toCsr(coo));
    await expectParts(() => csr, fixtures.csr);
    await expectParts(() => coalesce(coo), fixtures.coalesced);
    await expectParts(() => toCoo(csr), fixtures.coalesced);
    await expectParts(() => transpose(csr), fixtures.transposed);
    await expectParts(() => maskAs(ctx.tensor(fixtures.x, [5, 7]), csr), fixtures.masked);
    await expectParts(
      () => toCoo(ctx.tensor(fixtures.hybrid.dense, [3, 2, 2]), { sparseAxes: 2 }),
      fixtures.hybrid.coo,
    );
    expect(plain(await valuesOf(await run(() => toDense(coo))))).toEqual(plain(fixtures.dense));
  });

  test('softmax adds up repeats, and so does its gradient', async () => {
    const results = await run(() => {
      const { output, pullback } = vjp((a) => toDense(softmax(a)), [makeCoo()]);
      return { dense: output, gradient: pullback(ctx.tensor(fixtures.x, [5, 7]))[0].values };
    });
    for (const [key, result] of Object.entries(results)) {
      expect(relativeError(await result.read(), fixtures.softmax[key])).toBeLessThan(5e-7);
    }
  });

  test.each(['tensors', 'arrays'])('a batch in its shapes, from %s of 64-bit indices', async (kind) => {
    const { csr, dense } = fixtures.batch;
    const given = (data) => {
      const [wide, half] = [BigInt64Array.from(data, BigInt), data.length / 2];
      return kind === 'tensors' ? ctx.tensor(wide, [2, half], 'i32') : [wide.slice(0, half), wide.slice(half)];
    };
    const values = await run(() => ctx.tensor(csr.values, [2, csr.values.length / 2]));
    const batch = await run(() => csrTensor(given(csr.crows), given(csr.cols), values, [2, 5, 7]));
    await expectParts(() => batch, csr);
    expect(plain(await valuesOf(await run(() => toDense(batch))))).toEqual(plain(dense));
  });

  test.each([
    ['COO', coalesce],
    ['CSR', toCsr],
  ])('attention on a %s graph, with two orders of gradients', async (_, convert) => {
    const { attention } = fixtures;
    const graph = await run(() => convert(makeCoo()));
    const results = await run(() => {
      const three = (lists) =>
        [
          [5, 4],
          [7, 4],
          [7, 3],
        ].map((shape, at) => ctx.tensor(lists[at], shape));
      const layer = (q, k, v) => {
        const scores = maskedMatmul(q, k, graph, { transposeB: true });
        const weights = softmax(scores);
        return { scores, weights, out: matmul(weights, v) };
      };
      const cotangent = { out: ctx.tensor(attention.cotangent, [5, 3]) };
      const inputs = three(attention.inputs);
      const { scores, weights, out } = layer(...inputs);
      const { output, pullback } = vjp((...own) => vjp(layer, own).pullback(cotangent), inputs);
      return [scores.values, weights.values, out, ...output, ...pullback(three(attention.directions))];
    });
    const expected = [attention.scores, attention.weights, attention.out, ...attention.first, ...attention.second];
    // Up to about twenty roundings to f32 in a row.
    for (const [at, result] of results.entries())
      expect(relativeError(await result.read(), expected[at])).toBeLessThan(2e-6);
  });
});
