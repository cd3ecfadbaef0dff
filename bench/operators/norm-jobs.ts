// The calls that norm.ts times, each with a check of sampled results against float64.
import { type FloatDType, type Shape, sumTo, type Tensor, vjp } from '@wgops/core';
import { mul } from '@wgops/elementwise';
import { crossEntropy, spectralNorm } from '@wgops/norm';
import { integers, relativeError } from '@wgops/testing';
import { crossEntropyAnswers } from '../../packages/norm/conformance/cross-entropy.js';
import { dot, normOf, type RowOperator, rowAnswers, type Values } from '../../packages/norm/conformance/reference.js';
import { callRows } from '../../packages/norm/conformance/rows.js';
import { randomTensor, readVectors } from '../data.js';
import type { Bench } from '../harness/devices.js';
import type { Call } from './operator.js';

type Floats = Tensor<FloatDType>;

export const GROUPS = 32;
const PARAMETERS: Partial<Record<RowOperator, readonly string[]>> = {
  layerNorm: ['weight', 'bias'],
  groupNorm: ['weight', 'bias'],
  rmsNorm: ['weight'],
};

async function draw({ context, scope }: Bench, shape: Shape, dtype: FloatDType, seed: number): Promise<Floats> {
  return scope.add(await randomTensor(context, shape, dtype, seed));
}

/** The last item along the first axis. */
function lastItem(tensor: Floats): Promise<Float32Array> {
  const [items] = tensor.shape;
  return readVectors(tensor, [items - 1], tensor.size / items);
}

/** The error of the first two columns' gradients. `normal` is our own result without parameters, so it is rounded. */
async function parameterError(dOut: Floats, normal: Floats, dWeight: Floats, dBias?: Floats): Promise<number> {
  const [rows, length] = dOut.shape;
  const firstPairs = Array.from({ length: rows }, (_, row) => (row * length) / 2);
  const [g, y] = await Promise.all([dOut, normal].map((tensor) => readVectors(tensor, firstPairs, 2)));
  const sums = [0, 0, 0, 0];
  for (const [at, value] of g.entries()) {
    sums[at % 2] += value * y[at];
    sums[2 + (at % 2)] += value;
  }
  const actual = [...(await readVectors(dWeight, [0], 2)), ...(dBias ? await readVectors(dBias, [0], 2) : [])];
  return relativeError(actual, sums.slice(0, actual.length), Math.sqrt(actual.length * rows));
}

/** An operator on rows: its forward or, if `shape` is a matrix, its backward. */
export async function rowCall(
  bench: Bench,
  name: RowOperator,
  dtype: FloatDType,
  shape: Shape,
  { backward = false, residual = false } = {},
): Promise<Call> {
  const geometry = name === 'groupNorm' ? { groups: GROUPS } : {};
  const x = await draw(bench, shape, dtype, 0);
  const other = backward || residual ? await draw(bench, shape, dtype, 1) : x;
  const parameters: Record<string, Floats> = {};
  for (const [at, key] of (PARAMETERS[name] ?? []).entries())
    parameters[key] = await draw(bench, [shape[1]], dtype, 2 + at);
  const inputs = { x, ...parameters, ...(residual && { residual: other }) };
  const forward = (given: typeof inputs): Floats => callRows(name, geometry, given).out;
  const { output, pullback } = bench.scope.run(() => vjp(forward, [inputs]));

  const answers = async (): Promise<ReturnType<typeof rowAnswers>> =>
    rowAnswers(name, { ...geometry, shape: shape.with(0, 1) }, dtype, {
      x: await lastItem(x),
      dOut: await lastItem(other),
      residual: residual ? await lastItem(other) : undefined,
      weight: await parameters.weight?.read(),
      bias: await parameters.bias?.read(),
    });
  if (!backward) {
    return {
      run: () => forward(inputs),
      error: async () => relativeError(await lastItem(output), (await answers()).out),
      figures: { bytes: (residual ? 4 : 2) * x.byteLength },
    };
  }
  return {
    run: () => pullback(other),
    error: async () => {
      const gradients: Record<string, Floats | undefined> = bench.scope.run(() => pullback(other))[0];
      const error = relativeError(await lastItem(gradients.x as Floats), (await answers()).dx);
      if (!gradients.weight) return error;
      const normal = bench.scope.run(() => forward({ x }));
      return Math.max(error, await parameterError(other, normal, gradients.weight, gradients.bias));
    },
    figures: { bytes: 3 * x.byteLength },
  };
}

/** The forward and the backward of a mean loss, together. */
export async function crossEntropyCall(bench: Bench, dtype: FloatDType, shape: Shape): Promise<Call> {
  const { context, scope } = bench;
  const [rows, classes] = shape;
  const logits = await draw(bench, shape, dtype, 0);
  const ids = integers(rows, 1, 0, classes - 1);
  const [labels, dOut] = scope.run(() => [context.tensor(ids, [rows], 'i32'), context.tensor([rows], [])] as const);
  const run = (): Floats[] => {
    const { output, pullback } = vjp((x) => crossEntropy(x, labels), [logits]);
    return [output, ...pullback(dOut)];
  };
  const error = async (): Promise<number> => {
    const [mean, dLogits] = scope.run(run);
    const losses = await scope.run(() => crossEntropy(logits, labels, { reduction: 'none' })).read();
    const inputs = { logits: await lastItem(logits), labels: ids.slice(-1), dOut: [1] };
    const answers = crossEntropyAnswers({ dtype, shape: [1, classes], reduction: 'none' }, inputs);
    return Math.max(
      relativeError(losses.slice(-1), answers.out),
      relativeError(await mean.read(), [losses.reduce((sum, loss) => sum + loss) / rows]),
      relativeError(await lastItem(dLogits), answers.dLogits),
    );
  };
  return { run, error, figures: { bytes: 3 * logits.byteLength } };
}

function directionOf(values: Values): number[] {
  const norm = normOf(values);
  return Array.from(values, (value) => value / norm);
}

/** One power iteration on an f32 matrix, alone or with its backward. */
export async function spectralCall(bench: Bench, shape: Shape, withBackward: boolean): Promise<Call> {
  const [height, width] = shape;
  const shapes = [shape, shape, [height], [width]];
  const drawn = await Promise.all(shapes.map((own, seed) => draw(bench, own, 'f32', seed)));
  const [w, dOut, u0, v0] = drawn as Tensor<'f32'>[];
  const both = (): Floats => vjp((x) => spectralNorm(x, u0, v0).weight, [w]).pullback(dOut)[0];
  const results = bench.scope.run(() => spectralNorm(w, u0, v0));
  const [uBefore, u, v, [sigma]] = await Promise.all([u0, results.u, results.v, results.sigma].map((x) => x.read()));
  const [rows, columns] = [height, width].map((length) => [0, length >> 1, length - 1]);
  const rowOf = (tensor: Floats, row: number): Promise<Float32Array> => readVectors(tensor, [row], width);
  const columnOf = (column: number): Promise<Float32Array> =>
    readVectors(
      w,
      Array.from({ length: height }, (_, row) => row * width + column),
      1,
    );

  const forwardError = async (): Promise<number> => {
    const wRows = await Promise.all(rows.map((row) => rowOf(w, row)));
    const wColumns = await Promise.all(columns.map(columnOf));
    return Math.max(
      relativeError(
        directionOf(columns.map((column) => v[column])),
        directionOf(wColumns.map((values) => dot(values, uBefore))),
      ),
      relativeError(
        rows.map((row) => sigma * u[row]),
        wRows.map((values) => dot(values, v)),
      ),
      relativeError([normOf(u), normOf(v)], [1, 1]),
      relativeError(
        await rowOf(results.weight, 0),
        Array.from(wRows[0], (value) => value / sigma),
      ),
    );
  };
  const backwardError = async (): Promise<number> => {
    const [along] = await bench.scope.run(() => sumTo(mul(dOut, results.weight), [])).read();
    const row = height - 1;
    const exact = Array.from(await rowOf(dOut, row), (value, column) => (value - along * u[row] * v[column]) / sigma);
    return relativeError(await rowOf(bench.scope.run(both), row), exact);
  };
  return withBackward
    ? { run: both, error: backwardError, figures: { bytes: 8 * w.byteLength } }
    : { run: () => spectralNorm(w, u0, v0), error: forwardError, figures: { bytes: 4 * w.byteLength } };
}
