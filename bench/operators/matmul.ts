// Matrix products beside PyTorch's.
import type { FloatDType, Tensor } from '@wgops/core';
import { matmul, transpose } from '@wgops/linalg';
import { integers, relativeError } from '@wgops/testing';
import { toleranceOf } from '../../packages/linalg/conformance/arrays.js';
import { randomTensor, readVectors } from '../data.js';
import type { Case } from '../harness/case.js';
import type { Bench } from '../harness/devices.js';
import { type Call, ourCall, theirCall } from './operator.js';

type Floats = Tensor<FloatDType>;

interface Product {
  readonly dtype: FloatDType;
  readonly rows: number;
  readonly columns: number;
  readonly inner: number;
  readonly transposeA?: boolean;
  readonly transposeB?: boolean;
}

const SAMPLES = 6;
const CUBE: Product = { dtype: 'f16', rows: 4096, columns: 4096, inner: 4096 };

// biome-ignore format: a table
const PRODUCTS: Readonly<Record<string, Product>> = {
  'square':          CUBE,
  'transposeB':      { ...CUBE, transposeB: true },
  'transposeA':      { ...CUBE, transposeA: true },
  'layer':           { dtype: 'f16', rows: 16384, columns: 3072, inner: 768, transposeB: true },
  'weight-gradient': { dtype: 'f16', rows: 768, columns: 768, inner: 16384, transposeA: true },
  'unaligned':       { dtype: 'f16', rows: 4090, columns: 4090, inner: 4090 },
  'one-row':         { dtype: 'f16', rows: 1, columns: 16384, inner: 4096, transposeB: true },
  'f32':             { ...CUBE, dtype: 'f32' },
  'bf16':            { ...CUBE, dtype: 'bf16' },
  'bf16-layer':      { dtype: 'bf16', rows: 16384, columns: 3072, inner: 768, transposeB: true },
  'bf16-weight-gradient': { dtype: 'bf16', rows: 768, columns: 768, inner: 16384, transposeA: true },
};

function shrink(product: Product): Product {
  const [rows, columns, inner] = [product.rows, product.columns, product.inner].map((length) => length % 64 || 64);
  return { ...product, rows, columns, inner };
}

/** The relative error against float64 where some rows of the result cross some columns. `left` and `right` hold those. */
async function errorOf(product: Product, left: Floats, right: Floats, out: Floats): Promise<number> {
  const { inner } = product;
  const [rows, columns] = [product.rows, product.columns].map((length, seed) => [
    ...integers(SAMPLES - 1, seed, 0, length - 1),
    length - 1,
  ]);
  const [lefts, rights, results] = await Promise.all([
    readVectors(left, rows, inner),
    readVectors(right, columns, inner),
    readVectors(out, rows, product.columns),
  ]);
  const dot = (i: number, j: number): number =>
    lefts.subarray(i * inner, (i + 1) * inner).reduce((sum, value, k) => sum + value * rights[j * inner + k], 0);
  const actual = rows.flatMap((_, i) => columns.map((column) => results[i * product.columns + column]));
  return relativeError(
    actual,
    rows.flatMap((_, i) => columns.map((_, j) => dot(i, j))),
  );
}

async function open({ context, scope }: Bench, product: Product): Promise<Call> {
  const { dtype, rows, columns, inner, transposeA, transposeB } = product;
  const a = scope.add(await randomTensor(context, transposeA ? [inner, rows] : [rows, inner], dtype, 0));
  const b = scope.add(await randomTensor(context, transposeB ? [columns, inner] : [inner, columns], dtype, 1));
  const run = (): Floats => matmul(a, b, { transposeA, transposeB });
  const error = (): Promise<number> => {
    const [left, right, out] = scope.run(() => [transposeA ? transpose(a) : a, transposeB ? b : transpose(b), run()]);
    return errorOf(product, left, right, out);
  };
  return { run, error };
}

export function matmulCases(quick: boolean): Case[] {
  return Object.entries(PRODUCTS).map(([name, full]) => {
    const product = quick ? shrink(full) : full;
    const { dtype, rows, columns, inner } = product;
    return {
      name: `matmul/${name}`,
      facts: () => ({ dtype, rows, inner, columns }),
      sides: {
        wgops: ourCall((bench) => open(bench, product), toleranceOf(dtype, inner)),
        pytorch: theirCall('matmul', dtype, product),
      },
    };
  });
}
