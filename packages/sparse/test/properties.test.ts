import { vjp } from '@wgops/core';
import { integers, normals, sizeOf, valuesOf } from '@wgops/testing';
import { contextForTests } from '@wgops/testing/vitest';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import {
  addRows,
  coalesced,
  indexArrays,
  placeOf,
  range,
  scattered,
  sparseTensor,
  storedAs,
  withHub,
} from '../conformance/patterns.js';
import { cooTensor, maskAs, maskedMatmul, matmul, softmax, toCoo, toCsr, toDense, transpose } from '../src/index.js';
import { arraysOf, scopeForEachTest } from './support.js';

const length = fc.integer({ min: 0, max: 5 });
const anyMatrix = fc
  .record({
    layout: fc.constantFrom('coo', 'csr'),
    shape: fc.array(length, { minLength: 2, maxLength: 3 }),
    nnz: fc.nat(30),
    seed: fc.nat(1000),
    onDevice: fc.boolean(),
  })
  .map(({ shape, nnz, seed, ...rest }) => {
    const pattern = storedAs(rest.layout, scattered(shape, sizeOf(shape) && nnz, seed));
    // Small integers, so that every sum is exact.
    const values = integers(pattern.entries.length, seed, 1, 9);
    const places = pattern.entries.map((entry) => placeOf(shape, entry));
    return { ...rest, pattern, values, dense: addRows('f32', values, places, sizeOf(shape), 1) };
  });

describe.each(['cpu', 'webgpu'])('on %s', async (name) => {
  const ctx = await contextForTests(name);
  const run = scopeForEachTest(ctx);
  const forAnyMatrix = (check) =>
    fc.assert(
      fc.asyncProperty(anyMatrix, async (matrix) => {
        const { layout, pattern, values, onDevice } = matrix;
        await check(
          await run(() => sparseTensor(layout, pattern, ctx.tensor(values, [values.length]), onDevice)),
          matrix,
        );
      }),
      { seed: 8, numRuns: name === 'cpu' ? 100 : 10 },
    );

  test('every way to CSR ends at the same one, which is the same matrix', () =>
    forAnyMatrix(async (a, { pattern, dense }) => {
      const expected = { ...indexArrays('csr', coalesced(pattern)), values: dense.filter(Boolean) };
      const sources = [() => a, () => toDense(a), () => toCoo(a), () => transpose(transpose(a))];
      for (const make of sources) {
        const source = await run(make);
        expect(await arraysOf(await run(() => toCsr(source)))).toEqual(expected);
      }
      expect(await valuesOf(await run(() => toDense(a)))).toEqual(dense);
    }));

  test('times the identity, a matrix is its dense form', () =>
    forAnyMatrix(async (a, { dense }) => {
      const columns = a.shape.at(-1);
      const shape = a.shape.with(-2, columns);
      const identity = range(sizeOf(shape)).map((at) => Number(at % columns === Math.floor(at / columns) % columns));
      expect(await valuesOf(await run(() => matmul(a, ctx.tensor(identity, shape))))).toEqual(dense);
    }));

  test('matmul passes on a NaN that an entry meets, and only that', async () => {
    const out = await run(() => {
      const a = cooTensor(
        [
          [0, 1, 2],
          [0, 1, 2],
        ],
        ctx.tensor([0, 2, Number.NaN], [3]),
        [3, 4],
      );
      return matmul(a, ctx.tensor([Number.NaN, 3, 1, Number.NaN], [4]));
    });
    expect(await valuesOf(out)).toEqual([Number.NaN, 6, Number.NaN]);
  });

  test.each([
    ['f16', Uint16Array.of(0x7e01, 0x8000, 0x0001, 0xfc00)],
    ['f32', Uint32Array.of(0x7fc00001, 0x80000000, 1, 0xff800000)],
  ])('maskAs copies the bits of %s', async (dtype, bits) => {
    const { values } = await run(() =>
      maskAs(ctx.tensorFromBits(bits, [4], dtype), cooTensor([[3, 2, 1, 0]], ctx.zeros([4]), [4])),
    );
    expect(await values.readBits()).toEqual(bits.toReversed());
  });

  test('the same inputs give the same bits, whether or not the pattern has been used', async () => {
    const pattern = withHub(withHub(scattered([300, 411], 100), 0, 7, 2200), 1, 410, 2200);
    const nnz = pattern.entries.length;
    const makeGraph = () => sparseTensor('coo', pattern, ctx.tensor(normals(nnz, 0), [nnz]));
    const bitsOn = async (graph) => {
      const results = await run(() => {
        const [q, k, cotangent] = [300, 411, 300].map((rows, seed) => ctx.tensor(normals(rows * 36, seed), [rows, 36]));
        const layer = (own, keys) => matmul(softmax(maskedMatmul(own, keys, graph, { transposeB: true })), keys);
        const { output, pullback } = vjp(layer, [q, k]);
        return [output, ...pullback(cotangent), toDense(graph)];
      });
      return Buffer.concat(
        await Promise.all(results.map(async (result) => new Uint8Array((await result.readBits()).buffer))),
      );
    };
    const graph = await run(makeGraph);
    const first = await bitsOn(graph);
    expect(first.equals(await bitsOn(graph))).toBe(true);
    expect(first.equals(await bitsOn(await run(makeGraph)))).toBe(true);
  });
});
