// The sparse section's patterns, and the checks of its results against float64.
import type { Context, FloatDType, Tensor } from '@wgops/core';
import { type CooTensor, type CsrTensor, cooTensor, csrTensor, type SparseTensor } from '@wgops/sparse';
import { integers, normals, relativeError, uniformSource } from '@wgops/testing';
import { readVectors } from '../data.js';

type Floats = Tensor<FloatDType>;

/** A square matrix. `peers/sparse.py` draws its own from the same description. */
export interface PatternSpec {
  readonly size: number;
  /** Each row has one entry in each of this many equal stretches of columns. */
  readonly perRow: number;
  /** Whether the middle row has every column instead. */
  readonly fullRow: boolean;
}

/** A matrix on the host. */
export interface Matrix extends PatternSpec {
  readonly crows: Int32Array;
  readonly rows: Int32Array;
  readonly cols: Int32Array;
  readonly values: Float32Array;
}

export function drawMatrix(spec: PatternSpec): Matrix {
  const { size, perRow, fullRow } = spec;
  const nnz = size * perRow + (fullRow ? size - perRow : 0);
  const [crows, rows, cols] = [size + 1, nnz, nnz].map((length) => new Int32Array(length));
  const next = uniformSource(size);
  for (let row = 0, entry = 0; row < size; row++) {
    const count = fullRow && row === size >> 1 ? size : perRow;
    for (let at = 0; at < count; at++, entry++) {
      const [from, to] = [Math.floor((at * size) / count), Math.floor(((at + 1) * size) / count)];
      rows[entry] = row;
      cols[entry] = from + Math.floor(next() * (to - from));
    }
    crows[row + 1] = entry;
  }
  return { ...spec, crows, rows, cols, values: normals(nnz, 1) };
}

export function asCsr(context: Context, { crows, cols, values, size }: Matrix): CsrTensor<'f32'> {
  return context.scope(() => csrTensor(crows, cols, context.tensor(values, [values.length]), [size, size]));
}

export function asCoo(context: Context, { rows, cols, values, size }: Matrix): CooTensor<'f32'> {
  return context.scope(() => cooTensor([rows, cols], context.tensor(values, [values.length]), [size, size]));
}

const SAMPLES = 64;

const entriesOf = ({ crows }: Matrix, row: number): number[] =>
  Array.from({ length: crows[row + 1] - crows[row] }, (_, at) => crows[row] + at);

/** The first row, the middle one, the last, and some others. */
const sampleRows = ({ size }: Matrix): number[] => [0, size >> 1, size - 1, ...integers(13, 2, 0, size - 1)];

/** Entries from everywhere, and one of the middle row. */
const sampleEntries = ({ crows, size, values }: Matrix): number[] => [
  crows[(size >> 1) + 1] - 1,
  ...integers(SAMPLES, 3, 0, values.length - 1),
];

const elements = (tensor: Floats, places: readonly number[]): Promise<Float32Array> => readVectors(tensor, places, 1);

export async function maskAsError(matrix: Matrix, x: Floats, result: SparseTensor<FloatDType>): Promise<number> {
  const entries = sampleEntries(matrix);
  const places = entries.map((entry) => matrix.rows[entry] * matrix.size + matrix.cols[entry]);
  return relativeError(await elements(result.values, entries), await elements(x, places));
}

/** `result` is the matrix made dense. All of one row is checked, with its zeros. */
export async function denseError(matrix: Matrix, result: Floats): Promise<number> {
  const row = matrix.size - 1;
  const exact = new Float64Array(matrix.size);
  for (const entry of entriesOf(matrix, row)) exact[matrix.cols[entry]] += matrix.values[entry];
  return relativeError(await readVectors(result, [row], matrix.size), exact);
}

/** `result` is the matrix, or its transpose, times `b`. */
export async function matmulError(matrix: Matrix, b: Floats, result: Floats, isTransposed: boolean): Promise<number> {
  const [own, other] = isTransposed ? [matrix.cols, matrix.rows] : [matrix.rows, matrix.cols];
  const width = b.shape[1];
  const lines = [...new Set(sampleRows(matrix))];
  const isSampled = new Uint8Array(matrix.size);
  for (const line of lines) isSampled[line] = 1;
  const entries: number[] = [];
  for (let entry = 0; entry < own.length; entry++) if (isSampled[own[entry]]) entries.push(entry);
  // One element of each line, each in another column.
  const factors = await elements(
    b,
    entries.map((entry) => other[entry] * width + (own[entry] % width)),
  );
  const exact = new Float64Array(lines.length);
  for (const [at, entry] of entries.entries()) exact[lines.indexOf(own[entry])] += matrix.values[entry] * factors[at];
  return relativeError(
    await elements(
      result,
      lines.map((line) => line * width + (line % width)),
    ),
    exact,
  );
}

/** `result` is `left` times the transpose of `right`, on the matrix's pattern. */
export async function maskedMatmulError(
  matrix: Matrix,
  left: Floats,
  right: Floats,
  result: SparseTensor<FloatDType>,
): Promise<number> {
  const entries = sampleEntries(matrix);
  const depth = left.shape[1];
  const a = await readVectors(
    left,
    entries.map((entry) => matrix.rows[entry]),
    depth,
  );
  const b = await readVectors(
    right,
    entries.map((entry) => matrix.cols[entry]),
    depth,
  );
  const exact = new Float64Array(entries.length);
  for (const [at, value] of a.entries()) exact[Math.floor(at / depth)] += value * b[at];
  return relativeError(await elements(result.values, entries), exact);
}

/** The worst of the sampled rows, so that a long row's small values count. */
export async function softmaxError(matrix: Matrix, result: SparseTensor<FloatDType>): Promise<number> {
  const errors = sampleRows(matrix).map(async (row) => {
    const entries = entriesOf(matrix, row);
    const weights = entries.map((entry) => Math.exp(matrix.values[entry]));
    const total = weights.reduce((sum, weight) => sum + weight);
    const exact = weights.slice(-SAMPLES).map((weight) => weight / total);
    return relativeError(await elements(result.values, entries.slice(-SAMPLES)), exact);
  });
  return Math.max(...(await Promise.all(errors)));
}
